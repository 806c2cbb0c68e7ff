"""Changing the queue by hand: withdrawing, rewriting, moving and freeing prompts."""

from acpmuxd.common.errors import Refusal
from acpmuxd.common.types import Json
from acpmuxd.core.access.authorization import Caller, person_required
from acpmuxd.core.queue import delivery, intake
from acpmuxd.core.queue.prompts import ORDINARY, Done, Prompt, Sender, Waiting
from acpmuxd.core.step import Step

_FOR_THE_PERSON = ("cancelled", "restored", "loop")


def check_editable(chat_name: str, prompt: Prompt, by_person: bool) -> None:
    """Refuses a prompt that no longer waits, and an agent that names the person's prompt."""
    if prompt.from_person and not by_person:
        raise person_required("touch the person's prompts")
    if not isinstance(prompt.state, Waiting):
        raise Refusal(
            "prompt.not_waiting",
            f"the prompt {prompt.id} no longer waits: it is {prompt.state.tag}",
            f"Only these can be changed: acpmuxctl session queue {chat_name}",
        )


def withdraw(step: Step, prompt: Prompt) -> None:
    step.remove(prompt, Done(prompt.turn_id, "cancelled", withdrawn=True))


def check_rewrite(caller: Caller, prompt: Prompt) -> None:
    """Refuses an agent that would put its own words, or a command, under another sender's name."""
    if not caller.is_person and prompt.sender.address != caller.chat_id:
        raise person_required("rewrite another sender's message, or a digest")


def update(step: Step, prompt: Prompt, content: list[Json]) -> None:
    """Replaces a prompt's content. A digest becomes the person's own prompt."""
    draft = Prompt(prompt.id, prompt.turn_id, prompt.sender, content)
    intake.measure(draft)
    intake.check_room(step, prompt, 0, draft.size - prompt.size)
    step.queue.take_out(prompt)
    prompt.content, prompt.size, prompt.cut = content, draft.size, None
    if prompt.kind == "digest":
        prompt.kind, prompt.sender, prompt.provenance = "prompt", Sender(None, None), None
        prompt.rank, prompt.state = (ORDINARY, step.chat.last_seq + 1), Waiting()
    intake.record_text(step, prompt, edited=True)
    step.place(prompt, prompt.state)


def move(step: Step, prompt: Prompt, position: int) -> None:
    """Moves a prompt within its kind: the person's prompts stay ahead of agent messages."""
    queue = step.queue
    lane = list(queue.persons if prompt.goes_first else queue.messages())
    ranks = [waiting.rank for waiting in lane]
    del lane[next(index for index, waiting in enumerate(lane) if waiting is prompt)]
    lane.insert(max(0, position - 1 - (0 if prompt.goes_first else len(queue.persons))), prompt)
    for waiting, rank in zip(lane, ranks, strict=True):
        if waiting.rank != rank:
            step.place(waiting, waiting.state, rank)
    step.record_in(None, "queue_order", {"order": [waiting.id for waiting in queue]})


def resume_all(step: Step, by_person: bool) -> None:
    agents_own = (prompt for prompt in step.queue.messages() if prompt.held not in _FOR_THE_PERSON)
    prompts = step.queue if by_person else agents_own
    resume(step, [prompt for prompt in prompts if not prompt.is_rider], by_person)


def resume(step: Step, prompts: list[Prompt], by_person: bool) -> None:
    """Frees held prompts. Only the person frees what a cancel, restore or loop holds."""
    if not by_person and any(prompt.held in _FOR_THE_PERSON for prompt in prompts):
        raise person_required("free a message that a cancel, a restore or a loop holds")
    for prompt in prompts:
        if prompt.held == "parked":
            prompt.lone_strikes = 0
    step.hold(prompts, None)
    step.disarm("restart")


def send_now(step: Step, prompt: Prompt, by_person: bool) -> None:
    """Frees a prompt and steers with it, or else moves it to the front."""
    resume(step, [prompt], by_person)
    if not delivery.try_steer(step, prompt):
        move(step, prompt, 1)
