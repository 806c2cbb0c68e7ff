"""ACP content that every translator builds: text for a prompt, and text for a tool call's row."""

from acpmuxd.common.json_access import text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import SendPrompt
from acpmuxd.core.agent.events import AgentEvent, Remark

TITLE_CHARACTERS = 120
"""The longest title that the hub gives a tool call."""


def as_text(block: Json, events: list[AgentEvent]) -> Json:
    """Returns a text block in place of a prompt's block that the agent cannot take.

    If the content is lost that way, the text says so, and a warning is added to `events`.
    """
    if block["type"] == "resource_link":
        text = f"[{text_at(block, 'name')}]({text_at(block, 'uri')})"
    elif content := text_at(block, "resource", "text"):
        text = f"{text_at(block, 'resource', 'uri')}:\n{content}"
    else:
        note = f"an attachment ({block['type']}) is left out: this agent cannot read it"
        events.append(Remark(note, warns=True))
        text = f"[{note}]"
    return {"type": "text", "text": text}


def tool_text(text: str) -> Json:
    """Returns `text` as a part of a tool call's `content`."""
    return {"type": "content", "content": {"type": "text", "text": text}}


def slash_command(prompt: SendPrompt) -> str | None:
    """Returns the command that a prompt runs, such as `/compact`."""
    words = text_at(prompt.content[0], "text")[:100].split() if prompt.content else []
    return words[0] if words and words[0].startswith("/") and not prompt.literal else None
