"""Assignments and questions: marking them, and seeing to it that each gets an answer.

A reply is neither an assignment nor a question, so two replies never answer each other.
"""

from collections.abc import Iterable
from dataclasses import replace

from acpmuxd.common.text import one_line
from acpmuxd.core.access.senders import name_of_chat
from acpmuxd.core.agent.turn_state import BackgroundTurn, Turn
from acpmuxd.core.chat import Question
from acpmuxd.core.limits import loops
from acpmuxd.core.queue.prompts import Done, Prompt, Sender, text_content
from acpmuxd.core.step import Outgoing, Step
from acpmuxd.core.team import closing, news, rest

KEPT_CLOSINGS = 5
QUESTION_CHARACTERS = 160
LISTED_QUESTIONS = 40
NAMED_QUESTIONS = 10


def mark(step: Step, prompt: Prompt, from_chat: str | None) -> None:
    """Says what a client's prompt is to the chat that is about to accept it."""
    chat = step.chat
    is_first = not (chat.last_turn or step.queue.unanswered)
    is_order = from_chat == chat.parent and prompt.message_class != "fyi"
    prompt.is_assignment = chat.parent is not None and (is_first or is_order)
    asks = prompt.message_class in ("question", "block")
    prompt.is_question = asks and from_chat not in (None, chat.id)


def note_sent(step: Step, to_id: str, to_name: str, prompt: Prompt) -> None:
    """Notes, in the sender's chat, a message that another chat has accepted."""
    chat = step.chat
    chat.open_questions += prompt.is_question
    if prompt.is_question and prompt.answer == "owed" and len(chat.questions) < LISTED_QUESTIONS:
        excerpt = one_line(prompt.text, QUESTION_CHARACTERS)
        chat.questions[question_key(to_id, prompt)] = Question(to_name, excerpt)
    if to_id == chat.parent and prompt.class_or_default == "result":
        chat.has_reported = True
    messages = (message for each in step.prompts_in(chat.turn) for message in step.all_in(each))
    _answer(step, [m for m in messages if m.is_question and m.sender.address == to_id], None)


def question_key(receiver_id: str, question: Prompt) -> str:
    return f"{receiver_id} {question.id}"


def turn_ended(
    step: Step, turn: Turn | BackgroundTurn, messages: list[Prompt], was_cancelled: bool = False
) -> None:
    """Answers the askers of a turn that is over for good, and keeps its outcome for the parent."""
    chat = step.chat
    questions = [message for message in messages if message.is_question]
    assignments = [message for message in messages if message.is_assignment]
    if not (questions or assignments or chat.is_assigned):
        return
    ending = closing.of_turn(step, turn, was_cancelled)
    canceller = turn.cancelled_by_chat if isinstance(turn, Turn) else None
    knowing = {m.sender.address for m in messages if step.context.sender_waits(chat.id, m.id)}
    knowing |= {canceller} if canceller else set()
    _answer(step, [each for each in questions if each.sender.address in knowing], None)
    if owed := [each for each in questions if each.answer != "given"]:
        knowing |= {each.sender.address for each in owed}
        _answer(step, owed, closing.text_of(step, ending))
    if chat.parent is None or chat.closed or not (assignments or chat.is_assigned):
        return
    is_outcome = not _awaits_more(step)
    if messages and len(questions) == len(messages) and not chat.has_reported:
        # Its closing message was an answer, and must not replace the result that is still owed.
        chat.is_assigned |= not (is_outcome or canceller)
        return
    # Mail alone may keep a child from rest. The next turn's words must not replace its outcome,
    # unless it sends a newer result for the same assignment.
    is_replaced = chat.has_reported and not assignments
    kept = [] if is_replaced else [each for each in chat.closings if each.is_outcome]
    if not (chat.has_reported or chat.parent in knowing):
        kept.append(replace(ending, is_outcome=is_outcome))
    chat.closings = kept[-KEPT_CLOSINGS:]
    chat.is_assigned = bool(kept) or not (is_outcome or canceller)


def _awaits_more(step: Step) -> bool:
    """True if a task, an answer or a child is still to be heard of, or waits in the queue."""
    has_news = any(prompt.kind != "prompt" for prompt in step.queue.ready)
    return has_news or rest.awaited_by(step) is not None


def background_turn_failed(step: Step, message: str) -> None:
    """Tells the parent, whose result would otherwise be the words of an earlier turn."""
    chat = step.chat
    if chat.is_assigned:
        chat.closings = [each for each in chat.closings if each.is_outcome]
        news.tell(step, f"failed in a turn of its own: {one_line(message, 600)}", news.OWN_FAILURE)


def withdrawn_by_sender(step: Step, prompt: Prompt) -> None:
    _answer(step, [prompt] if prompt.is_question else [], None)
    prompt.answer = "given"


def report_at_rest(step: Step) -> None:
    """Ends the assignment of a child that has come to rest."""
    chat = step.chat
    if chat.parent and chat.closings:
        text = "\n\n".join(closing.text_of(step, each) for each in chat.closings)
        step.outbox.append(Outgoing(chat.parent, _reply(step, text, [])))
    drop_assignment(step)


def drop_assignment(step: Step) -> None:
    step.chat.is_assigned, step.chat.closings = False, []


def excuse(step: Step, prompts: Iterable[Prompt], fact: str) -> None:
    """Answers each question with why it gets no answer now. If it runs later, it gets that too."""
    owed = [message for message in prompts if message.is_question and message.answer == "owed"]
    _answer(step, owed, f"[No answer from {step.chat.name}: {fact}.]")
    for question in owed:
        question.answer = "excused"


def answer_removed(step: Step) -> None:
    """Answers the assignments and questions that left the queue in this step without a reply."""
    for prompt in list(step.changed_prompts.values()):
        done = prompt.state
        if not (isinstance(done, Done) and (prompt.is_question or prompt.is_assignment)):
            continue
        is_news = (
            done.withdrawn and not (done.error or step.chat.closed) and prompt.answer == "owed"
        )
        fact = f"[{step.chat.name} will not get your message {prompt.id}: it was withdrawn.]"
        if prompt.is_question:
            _answer(step, [prompt], fact if is_news else None)
        elif is_news and step.chat.parent and prompt.sender.address == step.chat.parent:
            step.outbox.append(Outgoing(step.chat.parent, _reply(step, fact, [prompt])))


def _answer(step: Step, questions: list[Prompt], text: str | None) -> None:
    """Closes the questions, with one reply for each asker. With no `text`, they need none."""
    by_asker: dict[str, list[Prompt]] = {}
    for question in questions:
        if question.answer != "given" and question.sender.address:
            by_asker.setdefault(question.sender.address, []).append(question)
    for asker, asked in by_asker.items():
        reply = None if text is None else _reply(step, text, asked)
        keys = tuple(question_key(step.chat.id, each) for each in asked if each.answer == "owed")
        step.outbox.append(Outgoing(asker, reply, keys))
        for question in asked:
            question.answer = "given"
            step.changed_prompts[question.id] = question


def _reply(step: Step, text: str, to: list[Prompt]) -> Prompt:
    chat, new_id = step.chat, step.context.new_id
    sender = Sender(chat.id, name_of_chat(chat.name))
    reply = Prompt(f"reply-{new_id()[-12:]}", new_id(), sender, text_content(text), "reply")
    reply.message_class, reply.hops = "result", loops.caused_by(chat)
    reply.provenance = {
        "kind": "reply",
        "from": sender.address,
        "fromName": sender.name,
        "class": "result",
        "inReplyTo": [prompt.id for prompt in to[:NAMED_QUESTIONS]],
    }
    return reply
