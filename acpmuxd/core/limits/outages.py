"""Outages: a failure of the account blocks all of its chats, and one chat at a time probes it."""

from collections.abc import Iterable

from acpmuxd.common.text import one_line
from acpmuxd.core.agent.events import Failure
from acpmuxd.core.chat import Blocked, Chat
from acpmuxd.core.limits.host import Host, Outage
from acpmuxd.core.queue import retries
from acpmuxd.core.step import Step
from acpmuxd.core.view import outcomes

KINDS = ("login", "rate_limit", "unavailable")
PROBE_DELAYS_MS = (10_000, 60_000, 300_000, 600_000)
RELAPSE_MS = 900_000
SAME_RESET_MS = 2000
"""Chats that are told "in an hour" each work out a slightly different time."""


def _account(step: Step, other: Chat | None = None) -> str:
    chat = other or step.chat
    return f"{chat.harness}/{step.context.credentials(chat)}/{chat.model or ''}"


def of_child_only(step: Step) -> Outage | None:
    """Returns the outage that holds the chat up, unless it is its parent's account's too."""
    chat = step.chat
    parent = step.context.find_chat(chat.parent) if chat.parent else None
    if chat.outage is None or parent is None or _account(step, parent) == chat.outage:
        return None
    outage = step.context.host.outages[chat.outage]
    return outage if not outage.is_over or "outage" in chat.told else None


def _open_outage(step: Step) -> tuple[str, Outage] | None:
    outages = step.context.host.outages
    outage = outages.get(account := _account(step)) if outages else None
    return (account, outage) if outage and not outage.is_over else None


def blocking(step: Step) -> Blocked | None:
    """Returns the outage of the chat's account, unless the chat may probe it."""
    chat, host = step.chat, step.context.host
    if (found := _open_outage(step)) is None:
        return None
    account, outage = found
    if chat.id in outage.probers or (
        outage.is_due and host.next_prober(account, also=[chat]) == chat.id
    ):
        return None
    is_passing = outage.kind != "login"
    return Blocked(
        "outage", account, outage.title, step.now, outage.resets_at, outage.probe_at, is_passing
    )


def follow(step: Step, blocked: Blocked | None, is_about_to_try: bool) -> None:
    """Keeps track, after each verdict, of the chats that an outage holds up and that probe it."""
    chat, queue, host = step.chat, step.queue, step.context.host
    if not host.outages or chat.turn:
        return
    if blocked and blocked.by == "outage":
        if not blocked.is_passing and (chat.blocked is None or chat.blocked.key != blocked.key):
            retries.withdraw_awaited(step, "agent.login_required", blocked.text)
        _join(step, blocked.key)
    elif is_about_to_try and (found := _open_outage(step)):
        account, outage = found
        _join(step, account)
        if chat.id not in outage.probers:
            outage.probers.append(chat.id)
            outage.is_due = False
            host.set_outage(account, outage)
    elif chat.outage:
        _stop_probing(step)
    has_work = queue.persons or queue.ready or "retry" in chat.timers
    has_moved = is_about_to_try and chat.outage and chat.outage != _account(step)
    if chat.outage and (chat.closed or has_moved or not (has_work or chat.needs_login)):
        _leave(step)


def _join(step: Step, account: str) -> None:
    if step.chat.outage not in (None, account):
        _leave(step)
    step.chat.outage = account


def _stop_probing(step: Step) -> None:
    """Passes the probe on from a chat that has learnt nothing about the account."""
    chat, host = step.chat, step.context.host
    if chat.outage and chat.id in (outage := host.outages[chat.outage]).probers:
        outage.probers.remove(chat.id)
        outage.is_due = outage.probe_at is None and (outage.is_due or not outage.probers)
        host.set_outage(chat.outage, outage, wakes=outage.is_due)


def _leave(step: Step) -> None:
    chat, host = step.chat, step.context.host
    _stop_probing(step)
    account, chat.outage = chat.outage, None
    if account and not any(other.outage == account for other in host.others(chat)):
        host.set_outage(account, None)


def note_failure(step: Step, failure: Failure, has_only_messages: bool = False) -> bool:
    """Blames the account for a failure if it can be. Returns whether the work is to go on later."""
    chat, host = step.chat, step.context.host
    if failure.kind not in KINDS:
        return False
    account = _account(step)
    outage = host.outages.get(account)
    _join(step, account)
    if outage and _is_chats_own(outage, chat.id, failure):
        # A prompt of the person's would be lost, so it gets a second such chance.
        is_spared = outage.suspect != chat.id and not has_only_messages
        outage.suspect = chat.id
        outage.outlived.remove(chat.id)
        host.set_outage(account, outage, wakes=False)
        if is_spared:
            step.arm("restart", PROBE_DELAYS_MS[0])
        return is_spared
    title = one_line(f"{chat.harness}: {failure.message}", 600)
    if outage is None or (outage.ended_at and step.now - outage.ended_at > RELAPSE_MS):
        outage = Outage(failure.kind, title, step.now, ended_at=step.now)
        outcomes.ping_person(step, "login" if failure.kind == "login" else "outage", title)
    elif failure.kind == "login" and outage.kind != "login":
        outcomes.ping_person(step, "login", title)
    before = _as_waiters_see_it(outage)
    if outage.is_over or chat.id in outage.probers or failure.kind == "login" != outage.kind:
        outage.kind, outage.title = failure.kind, title
    _time_next_probe(outage, chat.id, failure, step.now)
    outage.failed = [*(id for id in outage.failed if id != chat.id), chat.id]
    outage.probers = [id for id in outage.probers if id != chat.id]
    outage.ended_at, outage.outlived = None, []
    outage.suspect = chat.id if outage.suspect == chat.id else None
    host.set_outage(account, outage, wakes=_as_waiters_see_it(outage) != before)
    return True


def _as_waiters_see_it(outage: Outage) -> tuple[object, ...]:
    return outage.is_over, outage.title, outage.resets_at, outage.probe_at, outage.is_due


def _is_chats_own(outage: Outage, chat_id: str, failure: Failure) -> bool:
    """True if the chat alone fails again, although another has succeeded since its last failure."""
    may_be_own = failure.kind != "login" and failure.resets_at is None
    return may_be_own and chat_id in outage.outlived and outage.suspect in (None, chat_id)


def _time_next_probe(outage: Outage, chat_id: str, failure: Failure, now: int) -> None:
    if failure.resets_at and failure.resets_at > now:
        if abs(failure.resets_at - (outage.resets_at or 0)) > SAME_RESET_MS or not outage.probe_at:
            outage.resets_at = outage.probe_at = failure.resets_at
        outage.is_due = False
    elif outage.is_over or (outage.probe_at is None and chat_id in outage.probers):
        # The person's own tries, which come before their time, do not put the next probe off.
        outage.failed_probes = 0 if outage.is_over else outage.failed_probes + 1
        delay = PROBE_DELAYS_MS[min(outage.failed_probes, len(PROBE_DELAYS_MS) - 1)]
        outage.resets_at, outage.probe_at, outage.is_due = None, now + delay, False


def note_answer(step: Step, has_ended_well: bool = False) -> None:
    """Takes an answer from the model as a probe's success, so that the other chats follow."""
    chat, host = step.chat, step.context.host
    account = chat.outage or (_account(step) if host.outages else "")
    if (outage := host.outages.get(account)) is None:
        return
    has_probed = chat.id in outage.probers
    if has_probed:
        outage.ended_at, outage.is_due, outage.probers, outage.probe_at = step.now, False, [], None
    if not outage.is_over:
        return
    is_suspect = outage.suspect == chat.id
    failed = [id for id in outage.failed if id != chat.id or is_suspect]
    if has_probed or (outage.failed, outage.outlived) != (failed, failed):
        outage.failed, outage.outlived = failed, list(failed)
        host.set_outage(account, outage, wakes=has_probed)
    if has_ended_well and not is_suspect:
        _leave(step)


def probe_here(step: Step, only_login: bool = False) -> None:
    """Lets this chat try at once, whatever other probe is timed or under way."""
    if step.chat.turn is None and (found := _open_outage(step)):
        account, outage = found
        if step.chat.id not in outage.probers and (outage.kind == "login" or not only_login):
            _join(step, account)
            outage.probers.append(step.chat.id)
            step.context.host.set_outage(account, outage, wakes=False)


def make_due(host: Host, account: str | None, timed_for: int | None = None) -> bool:
    """Makes an outage's next probe due, or only one that is `timed_for` then. True if it did."""
    outage = host.outages.get(account or "")
    if not (account and outage) or outage.is_over or timed_for not in (None, outage.probe_at):
        return False
    outage.is_due, outage.probe_at = True, None
    host.set_outage(account, outage)
    return True


def probe_now(host: Host, chats: Iterable[Chat]) -> int:
    """Probes these chats' outages, whose cause the person may have mended. Returns how many."""
    return sum(make_due(host, account) for account in {chat.outage for chat in chats})


def trust_login(chat: Chat) -> None:
    """Takes it that the person has logged in. The chat's next prompt will tell."""
    if chat.needs_login:
        chat.failure_streak = None
