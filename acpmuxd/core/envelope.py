"""What the agent reads when a prompt is delivered."""

import re

from acpmuxd.core.frames import Json
from acpmuxd.core.prompts import Prompt, text_content

_BREAKS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
_UNSEEN = r" \t\xa0\u2000-\u200f\u202a-\u202f\u205f-\u2069\u3000\ufeff"
_HEADER_LOOKALIKE = re.compile(rf"(?<![^{_BREAKS}])(?=[{_UNSEEN}]*\[message from )", re.I)


def is_literal(prompt: Prompt) -> bool:
    """Whether the agent must take it as mere text: no `@file`, no slash command."""
    if prompt.from_person:
        # An edited digest still quotes other agents.
        return bool(prompt.parts)
    return not (prompt.sender.may_command and prompt.is_slash_command and "@" not in prompt.text)


def wrap(prompt: Prompt) -> list[Json]:
    attempt = f"attempt: {prompt.returns + 1}"
    if prompt.from_person or prompt.kind == "digest":
        return prompt.content + (text_content(f"[{attempt}]") if prompt.returns else [])
    if not is_literal(prompt):
        return prompt.content
    facts = [prompt.class_or_default, f"promptId {prompt.id}"]
    if prompt.returns:
        facts.append(attempt)
    header = f"[message from {prompt.sender.name}: {', '.join(facts)}]"
    first, *rest = blocks = [_unable_to_pass_for_a_header(block) for block in prompt.content]
    if first["type"] != "text":
        return text_content(header) + blocks
    return [{**first, "text": f"{header}\n{first['text']}"}, *rest]


def _unable_to_pass_for_a_header(block: Json) -> Json:
    if block["type"] != "text" or "[message from " not in block["text"].lower():
        return block
    return {**block, "text": _HEADER_LOOKALIKE.sub("> ", block["text"])}
