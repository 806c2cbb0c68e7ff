"""A prompt as the agent reads it: an agent message gets a header that names its sender."""

import re
import unicodedata
from itertools import islice

from acpmuxd.common.types import Json
from acpmuxd.core.queue.prompts import Prompt, text_content

_BREAKS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"
_BRACKETS = r"\[\uff3b\u3010\u3014\u27e6\ufe47\u2045"
_BRACKETED_LINE = re.compile(
    rf"(?<![^{_BREAKS}])[^!-~{_BREAKS}{_BRACKETS}]*+[{_BRACKETS}]([^{_BREAKS}]*)"
)
_HEADER_LETTERS = "messagefrom"


def is_literal(prompt: Prompt) -> bool:
    """True if the agent must take the prompt as mere text: no `@file`, no slash command."""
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
    if prompt.kind == "reply":
        asked = (prompt.provenance or {}).get("inReplyTo")
        facts.append(f"in reply to {' '.join(asked)}" if asked else "at the end of its work")
    if prompt.returns:
        facts.append(attempt)
    header = f"[message from {prompt.sender.name}: {', '.join(facts)}]"
    first, *rest = blocks = [_quote_fake_headers(block) for block in prompt.content]
    if first["type"] != "text":
        return text_content(header) + blocks
    return [{**first, "text": f"{header}\n{first['text']}"}, *rest]


def _quote_fake_headers(block: Json) -> Json:
    if block["type"] != "text":
        return block
    return {**block, "text": _BRACKETED_LINE.sub(_quoted_if_header, block["text"])}


def _quoted_if_header(line: re.Match[str]) -> str:
    """Quotes a line that reads like the hub's header, also in another alphabet's letters."""
    visible = (c for c in line[1] if c.isalnum())
    letters = unicodedata.normalize("NFKC", "".join(islice(visible, len(_HEADER_LETTERS))))
    others = [a for a, b in zip(letters.lower(), _HEADER_LETTERS, strict=False) if a != b]
    is_header = len(letters) >= len(_HEADER_LETTERS) > len(others) and not any(
        letter.isascii() for letter in others
    )
    return f"> {line[0]}" if is_header else line[0]
