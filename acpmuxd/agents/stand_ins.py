"""Text in place of a content block that an agent cannot take."""

from acpmuxd.common.json_access import text_at
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import AgentEvent, Remark


def as_text(block: Json, events: list[AgentEvent]) -> Json:
    """If that loses the content, both the model and the transcript are told."""
    if block["type"] == "resource_link":
        text = f"[{text_at(block, 'name')}]({text_at(block, 'uri')})"
    elif content := text_at(block, "resource", "text"):
        text = f"{text_at(block, 'resource', 'uri')}:\n{content}"
    else:
        note = f"an attachment ({block['type']}) is left out: this agent cannot read it"
        events.append(Remark(note, warns=True))
        text = f"[{note}]"
    return {"type": "text", "text": text}
