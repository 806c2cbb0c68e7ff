"""The message that tells a model how a request ended which it had stopped waiting for.

A current Codex model calls tools from a script, which it can leave running when it ends its turn.
"""

from acpmuxd.core import admission
from acpmuxd.core.chat import Ask, Live
from acpmuxd.core.prompts import HUB, HUB_NAME, Prompt, text_content
from acpmuxd.core.step import Step
from acpmuxd.core.text import one_line


def tell(step: Step, ask: Ask, allowed: bool, reason: str | None) -> None:
    chat = step.chat
    is_late = chat.turn is None or chat.turn.id != ask.turn_id
    if not (isinstance(chat.agent, Live) and chat.agent.leaves_calls_running and is_late):
        return
    if allowed:
        outcome = (
            "was allowed. Its script went on: get the result with `wait`. "
            "Repeat the call only if that says that it was aborted."
        )
    else:
        outcome = f"was denied, and has not run. {reason or 'Do not retry; ask the person.'}"
    text = f"Your call that waited for approval {outcome}\nThe call: {ask.title}"
    notice = Prompt(f"decided-{ask.id}", step.around.new_id(), HUB, text_content(text))
    title = f"{'Allowed' if allowed else 'Denied'}: {one_line(ask.title, 150)}"
    notice.provenance = {"kind": "notice", "from": HUB_NAME, "title": title}
    admission.accept(step, notice)
