"""Handing prompts to the agent: as a new turn, or as a steer into the running turn."""

from acpmuxd.common.text import count
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import AnswerBriefing, SendPrompt, SendSteer
from acpmuxd.core.agent.events import ContextReduced
from acpmuxd.core.agent.turn_state import Turn
from acpmuxd.core.chat import Live
from acpmuxd.core.limits import admission, loops, outages, usage
from acpmuxd.core.queue import continuation, drain, envelope, intake, riders
from acpmuxd.core.queue.digest import Digest
from acpmuxd.core.queue.prompts import (
    HUB_NAME,
    Prompt,
    Running,
    Steering,
    notice_provenance,
    text_content,
)
from acpmuxd.core.step import Step
from acpmuxd.core.team import briefing, replies
from acpmuxd.core.view import outcomes

FAN_IN_BYTES = 128 * 1024


def can_steer(step: Step, from_person: bool) -> bool:
    turn, agent = step.chat.turn, step.chat.agent
    if turn is None or turn.cancelled or not (isinstance(agent, Live) and agent.can_steer):
        return False
    below_cap = turn.cap == "below" or step.chat.turn_cap_ms is None
    return from_person or (below_cap and not step.queue.persons and admission.may_steer(step))


def try_steer(step: Step, prompt: Prompt) -> bool:
    """Sends a prompt into the running turn, if that is possible. Returns whether it was."""
    turn = step.chat.turn
    if turn is None or not can_steer(step, prompt.from_person):
        return False
    # A slash command means nothing in the middle of a turn.
    if drain.contains_notice(step, prompt) or prompt.is_slash_command or prompt.held or prompt.cut:
        return False
    loops.carry(step, [prompt], begins_turn=False)
    step.chat.has_reported &= not any(each.is_assignment for each in step.all_in(prompt))
    delivery_id = step.context.new_id()
    turn.steers[delivery_id] = prompt.id
    step.place(prompt, Steering(turn.id, _record_delivery(step, turn, prompt, steer=True)))
    step.commands.append(SendSteer(delivery_id, envelope.wrap(prompt), envelope.is_literal(prompt)))
    return True


def plan_drain(step: Step, by_person: bool) -> Digest:
    """Returns the digest that a drain would make now. Nothing changes."""
    return drain.on_request(step, by_person, steering=can_steer(step, from_person=False))


def drain_now(step: Step, digest: Digest) -> Prompt:
    """Queues a digest in place of its messages, and steers with it if that is possible."""
    prompt = drain.enqueue(step, digest)
    step.disarm("restart")
    try_steer(step, prompt)
    return prompt


def start_next_turn(step: Step) -> None:
    """Sends the next prompt, batch of messages or digest to a live agent that has no turn."""
    queue = step.queue
    if batch := continuation.next_batch(step):
        if step.chat.background_turn and any(drain.contains_notice(step, each) for each in batch):
            return
    elif queue.persons:
        batch = [queue.persons[0]]
    elif head := next(drain.free_to_run(step), None):
        drain.auto_drain(step, head)
        batch = _fan_in(step)
    else:
        return
    lead, *joined = batch
    joined += (riding := riders.for_turn(step, lead))
    turn = open_turn(step, lead.id, _fresh_turn_id(step, lead), [prompt.id for prompt in joined])
    loops.carry(step, batch, begins_turn=True)
    read = [prompt for prompt in batch if prompt.cut and prompt.cut.is_read]
    unread = [prompt for prompt in batch if not (prompt.cut and prompt.cut.is_read)]
    content = _record_continuation(step, turn, batch, read) if lead.cut else []
    for prompt in (*batch, *riding):
        from_seq = turn.from_seq if lead.cut else _record_delivery(step, turn, prompt, steer=False)
        step.place(prompt, Running(turn.id, from_seq))
        turn.carried.append(prompt.id)
    outcomes.update_preview_at_start(step, batch)
    content = (content if read else []) + [block for p in unread for block in envelope.wrap(p)]
    is_literal = bool(read) or any(map(envelope.is_literal, unread))
    preamble = [block for rider in riding for block in envelope.wrap(rider)]
    if step.chat.briefing_due and not lead.is_slash_command:
        preamble = text_content(briefing.take_for(step, turn)) + preamble
    step.commands.append(SendPrompt(step.context.new_id(), content, is_literal, preamble))


def brief_again(step: Step, reduced: ContextReduced) -> None:
    """Briefs an agent that has compacted or cleared its context, at the first chance."""
    briefing.make_due(step.chat, "context")
    turn = step.chat.turn
    if reduced.brief_by == "hook":
        step.commands.append(AnswerBriefing(briefing.take(step)))
    elif reduced.brief_by == "steer" and turn and can_steer(step, from_person=True):
        steer_id = step.context.new_id()
        # It may come just after the model's last words, and its answer then takes their place.
        go_on = "Go on with your work. If you had finished, give your closing message again."
        content = text_content(briefing.take_for(step, turn, steer_id) + go_on)
        step.commands.append(SendSteer(steer_id, content, literal=True))


def _record_continuation(
    step: Step, turn: Turn, batch: list[Prompt], read: list[Prompt]
) -> list[Json]:
    """Records one short message in place of a cut turn's prompts, and returns its content."""
    for prompt in batch:
        _record_dequeued(step, turn, prompt)
    title, content = continuation.go_on(batch[0], read)
    more = {"steer": False, "continues": [prompt.id for prompt in batch]}
    _record_hub_message(step, turn, f"continue-{turn.id}", title, content, more)
    return content


def _record_hub_message(
    step: Step, turn: Turn, message_id: str, title: str, content: list[Json], more: Json
) -> None:
    msg = {"promptId": message_id, "prompt": content, "fromAgent": HUB_NAME, "attempt": 1, **more}
    provenance = {"provenance": notice_provenance(title)}
    step.record_in(turn.id, "user_message", msg | {"_meta": provenance})


def adopt_steers(step: Step, steers: dict[str, str]) -> None:
    """Opens a turn for unread steers, which the agent is running as its next turn."""
    (_, lead_id), *rest = steers.items()
    turn = open_turn(step, lead_id, step.context.new_id(), [])
    # The request to wrap up is a steer with no prompt behind it.
    if lead := step.queue.unanswered.get(lead_id):
        step.place(lead, Running(turn.id, turn.from_seq))
        turn.carried.append(lead_id)
    for delivery_id, prompt_id in rest:
        if prompt := step.queue.unanswered.get(prompt_id):
            step.place(prompt, Steering(turn.id, turn.from_seq))
            turn.steers[delivery_id] = prompt_id


def open_turn(step: Step, prompt_id: str, turn_id: str, joined: list[str]) -> Turn:
    msg = {"turnId": turn_id, "promptId": prompt_id, "joinedPromptIds": joined}
    turn = Turn(turn_id, prompt_id, step.record_in(turn_id, "turn_started", msg), step.now)
    step.chat.turn = turn
    usage.begin_turn(step)
    lead = step.queue.unanswered.get(prompt_id)
    step.chat.has_reported &= bool(lead and lead.cut)
    arm_cap(step)
    return turn


def arm_cap(step: Step) -> None:
    """Sets the timer for the running turn's cap."""
    turn, cap = step.chat.turn, step.chat.turn_cap_ms
    step.disarm("cap")
    if turn is None or turn.cap == "announced":
        return
    left = None if cap is None else min(cap, turn.started_at + cap - step.now)
    turn.cap = "passed" if left is not None and left <= 0 else "below"
    if left is not None and left > 0:
        step.arm("cap", left)


def ask_to_wrap_up(step: Step) -> None:
    """Asks the agent once to end a turn that is past its cap while prompts wait."""
    turn, waiting = step.chat.turn, len(step.queue.persons) + len(step.queue.ready)
    if turn is None or turn.cap != "passed" or not waiting or not can_steer(step, True):
        return
    turn.cap = "announced"
    steer_to_wrap_up(
        step, f"This turn is past its time cap, with {count(waiting, 'message')} waiting."
    )


def steer_to_wrap_up(step: Step, why: str) -> None:
    """Asks the agent to end its turn, if it can be steered."""
    if (turn := step.chat.turn) and can_steer(step, from_person=True):
        content = text_content(f"[message from {HUB_NAME}]\n{why} Wrap up and end your turn.")
        delivery_id = step.context.new_id()
        _record_hub_message(step, turn, delivery_id, why, content, {"steer": True})
        step.commands.append(SendSteer(delivery_id, content, literal=True))


def _fan_in(step: Step) -> list[Prompt]:
    """Returns the leading messages that can share one turn."""
    lead = next(drain.free_to_run(step))
    batch: list[Prompt] = []
    room = FAN_IN_BYTES
    for prompt in drain.free_to_run(step):
        room -= prompt.size
        if not (prompt.is_joinable and prompt.half == lead.half and room >= 0):
            break
        batch.append(prompt)
    return batch or [lead]


def _fresh_turn_id(step: Step, lead: Prompt) -> str:
    if lead.returns:
        lead.turn_id = step.context.new_id()
    return lead.turn_id


def _record_dequeued(step: Step, turn: Turn, prompt: Prompt) -> None:
    joined = {} if prompt.id == turn.prompt_id else {"joinedPromptId": turn.prompt_id}
    step.record_in(None, "dequeued", {"promptId": prompt.id, **joined})


def _record_delivery(step: Step, turn: Turn, prompt: Prompt, steer: bool) -> int:
    if prompt.from_person:
        step.free("cancelled")
    _record_dequeued(step, turn, prompt)
    msg = intake.describe(prompt) | {"steer": steer, "attempt": prompt.returns + 1}
    msg |= {"rider": True} if prompt.is_rider else {}
    return step.record_in(turn.id, "user_message", msg)


def submit(step: Step, prompt: Prompt, steer: bool, from_chat: str | None = None) -> None:
    """Accepts a client's prompt. One that somebody waits on probes an outage at once."""
    replies.mark(step, prompt, from_chat)
    intake.accept(step, prompt)
    if prompt.from_person or prompt.is_awaited:
        outages.probe_here(step, only_login=not prompt.from_person)
    if steer:
        try_steer(step, prompt)
