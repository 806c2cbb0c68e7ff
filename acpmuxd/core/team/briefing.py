"""When an agent is briefed, and with what.

The hub's MCP server gives the briefing as its instructions. Agents cut those, and read them only
as they start, so the person's brief and every later briefing go into the conversation instead.
"""

from acpmuxd.common.errors import invalid_params
from acpmuxd.core.agent.turn_state import BriefingCause, SentBriefing, Turn
from acpmuxd.core.chat import Chat
from acpmuxd.core.limits import budgets
from acpmuxd.core.queue.prompts import HUB_NAME
from acpmuxd.core.step import Step
from acpmuxd.core.team import briefing_text

MAX_BRIEF_BYTES = 16 * 1024
HEADER = f"[message from {HUB_NAME}: your briefing, which needs no reply]"

_REMARKS: dict[BriefingCause, str] = {
    "context": "The agent is briefed again, with its open children, tasks and questions.",
    "place": "The agent is briefed on its name, parent and limits.",
    "brief": "The agent is told of your standing instructions.",
}
"""The fullest briefing comes first."""


def checked_brief(text: str | None) -> str | None:
    """Returns a brief as it is stored, or None for an empty one. Refuses one that is too long."""
    text = (text or "").strip()
    if (size := len(text.encode())) > MAX_BRIEF_BYTES:
        raise invalid_params(
            f"the brief has {size:,} bytes, and may have at most {MAX_BRIEF_BYTES:,}",
            "Put the details in a file, and name that file in the brief.",
        )
    return text or None


def describe_place(step: Step, open_in_family: int) -> str:
    chat, context = step.chat, step.context
    parent = next((ref.name for ref in context.ancestors(chat)), None)
    bounding = [budget for _, _, budget in budgets.bounding(step)]
    return briefing_text.describe_place(chat, parent, bounding, context.limits, open_in_family)


def make_due(chat: Chat, *causes: BriefingCause) -> None:
    chat.briefing_due = sorted({*chat.briefing_due, *causes})


def take(step: Step) -> str:
    """Returns the briefing that is due, and records that it is given."""
    chat = step.chat
    causes, chat.briefing_due = chat.briefing_due, []
    facts, parts = step.context.briefing_facts(chat), [HEADER]
    if causes != ["brief"]:
        chat.was_briefed = True
        parts.append(describe_place(step, facts.open_in_family))
    if "context" in causes:
        owed = [p for p in step.queue.unanswered.values() if p.is_question and p.answer != "given"]
        parts.append(briefing_text.describe_open_work(chat, facts, owed))
    if "brief" in causes or ("context" in causes and facts.brief):
        parts.append(briefing_text.describe_brief(facts.brief))
    step.record("remark", {"text": next(_REMARKS[cause] for cause in _REMARKS if cause in causes)})
    return "\n".join(parts) + "\n"


def take_for(step: Step, turn: Turn, steer_id: str | None = None) -> str:
    """Like `take`, for a briefing that is due again if the turn's prompt or steer is not read."""
    earlier = turn.briefing.causes if turn.briefing else []
    turn.briefing = SentBriefing([*earlier, *step.chat.briefing_due], steer_id)
    return take(step)


def steer_refused(step: Step, turn: Turn, steer_id: str) -> None:
    if turn.briefing and turn.briefing.steer_id == steer_id:
        make_due(step.chat, *turn.briefing.causes)
        turn.briefing = None


def turn_ended(step: Step, turn: Turn, is_completed: bool, was_prompt_read: bool) -> None:
    """Makes the turn's briefing due again, unless the model is known to have it."""
    if (sent := turn.briefing) and not (is_completed or (was_prompt_read and not sent.steer_id)):
        make_due(step.chat, *sent.causes)
