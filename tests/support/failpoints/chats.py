"""Failpoints and probes of chats."""

from acpmuxd.hub.engine import steps
from tests.support.failpoints import failpoint, probe, replace


@failpoint
def break_steps(chat):
    """Each step that leaves a prompt in this chat's queue raises."""

    def summarise(state, queue):
        assert state.name != chat or not queue.unanswered
        return real(state, queue)

    real = replace(steps, "summarise", summarise)


@probe
def key(hub, chat):
    return hub.registry.resolve(chat).key


@probe
def token(hub, chat):
    return hub.database.chats.secrets(hub.registry.resolve(chat).id).token


@probe
def steer_ids(hub, chat):
    return list(hub.steps.get(hub.registry.resolve(chat).id).chat.turn.steers)


@probe
def viewer_count(hub, chat):
    return len(hub.pubsub.viewers[hub.registry.resolve(chat).id])


@probe
def are_paused(hub):
    return bool(hub.admission.blocked_by)


@probe
def add_records(hub, chat, updates):
    """Stores ACP session updates in one step, as if the agent had sent them outside a turn."""
    with hub.steps.step(hub.registry.resolve(chat).id) as step:
        for update in updates:
            step.record_in(None, update["sessionUpdate"], update, "in")


@probe
def hops(hub, chat):
    return hub.steps.get(hub.registry.resolve(chat).id).chat.hops.total
