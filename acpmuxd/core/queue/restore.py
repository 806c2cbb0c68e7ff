"""Holding a restored chat's prompts. What a backup has as unanswered may have run since."""

from acpmuxd.core.chat import Asleep
from acpmuxd.core.queue.prompts import Prompt
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

CAUSE = "restore"
TITLE = "Prompts from a backup may have run since it was made, and are held"


def hold_unanswered(step: Step) -> None:
    """Holds every prompt of a chat that comes from a backup, and otherwise does nothing.

    It waits until the backup's agent is marked as ended, which requeues its turn's messages.
    """
    chat, queue = step.chat, step.queue
    if not chat.from_backup or not isinstance(chat.agent, Asleep):
        return
    chat.from_backup, chat.restored_at = False, step.now
    step.record_in(None, "remark", {"text": "This chat was restored from a backup."})
    step.hold([prompt for prompt in queue if not prompt.is_rider], "restored")
    step.disarm("retry", "restart")
    if queue.restored and not chat.closed:
        outcomes.ping_person(step, "held", TITLE, [CAUSE])


def hold_late_notice(step: Step, notice: Prompt, task_started_at: int) -> None:
    """Holds the notice of a task that began before the restore. A closed chat gets it late."""
    if task_started_at <= step.chat.restored_at:
        step.hold([notice], "restored")
        if len(step.queue.restored) == 1:
            outcomes.ping_person(step, "held", TITLE, [CAUSE])
