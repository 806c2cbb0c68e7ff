"""Riders: notices of what the agent already knows, which start no turn but go with the next."""

from acpmuxd.core.agent.turn_state import Turn
from acpmuxd.core.queue import drain
from acpmuxd.core.queue.prompts import NOTICE_PREFIX, Done, Prompt, Waiting
from acpmuxd.core.step import Step

MAX_BYTES = 64 * 1024


def note_known(step: Step, task_id: str) -> None:
    """Makes a rider of the waiting notice of a task that the agent stopped or waited for."""
    notice = step.queue.unanswered.get(NOTICE_PREFIX + task_id)
    if notice and notice.state == Waiting() and not notice.cut:
        step.hold([notice], "next_turn")


def for_turn(step: Step, lead: Prompt) -> list[Prompt]:
    """Returns the oldest riders that fit. A slash command must be all of its prompt."""
    taken, room = [], MAX_BYTES
    for rider in () if lead.is_slash_command or lead.cut else step.queue.riders:
        if (room := room - rider.size) < 0:
            break
        taken.append(rider)
    return taken


def turn_ended(step: Step, turn: Turn, were_read: bool) -> None:
    """Takes the riders off a turn that is over, and answers them or puts them back."""
    carried = [step.queue.unanswered[prompt_id] for prompt_id in turn.carried]
    turn.carried = [prompt.id for prompt in carried if not prompt.is_rider]
    for rider in (prompt for prompt in carried if prompt.is_rider):
        if were_read:
            seqs = turn.from_seq, step.chat.last_seq
            step.answer(rider, Done(turn.id, "end_turn", None, turn.prompt_id, reply_seqs=seqs))
        else:
            drain.requeue(step, rider, "next_turn")
