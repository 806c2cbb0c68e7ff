"""Failpoints and probes of chats."""

from acpmuxd.hub import chats
from tests.support.failpoints import failpoint, probe, replace


@failpoint
def break_steps(chat):
    """Each step that leaves a prompt in this chat's queue raises."""

    def summarise(state, queue):
        assert state.name != chat or not queue.live
        return real(state, queue)

    real = replace(chats, "summarise", summarise)


@probe
def key(hub, chat):
    return hub.directory.resolve(chat).key


@probe
def token(hub, chat):
    return hub.database.chats.secrets(key(hub, chat)).token


@probe
def steer_ids(hub, chat):
    return list(hub.chats.get(hub.directory.resolve(chat).id).chat.turn.steers)


@probe
def viewer_count(hub, chat):
    return len(hub.audience.viewers[hub.directory.resolve(chat).id])


@probe
def are_paused(hub):
    return hub.chats.paused


@probe
def add_records(hub, chat, updates):
    """Stores ACP session updates in one step, as if the agent had sent them outside a turn."""
    with hub.chats.step(hub.directory.resolve(chat).id) as step:
        for update in updates:
            step.record_in(None, update["sessionUpdate"], update, "in")
