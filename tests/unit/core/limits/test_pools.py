"""Task pools, against a model that looks through every task each time."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from acpmuxd.common.errors import Refusal
from acpmuxd.core.limits import pools
from acpmuxd.core.limits.pools import Pools
from acpmuxd.core.tasks import Task

POOLS = ("default", "build", "test")
CHATS = st.sampled_from(("a", "b", None))


def make_task(number, chat=None, pool="build"):
    return Task(str(number), chat, "make", "/", None, False, None, 0, pool=pool)


class PoolMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.pools, self.limits, self.paused = Pools(), {"build": 1, "test": 2}, set()
        self.running, self.queued, self.asked = [], [], 0

    def is_paused(self, task):
        return task.chat_id in self.paused

    def has_room(self, pool):
        return sum(task.pool == pool for task in self.running) < self.limits.get(pool, 10**9)

    def waiting_in(self, pool):
        return [task for task in self.queued if task.pool == pool and not self.is_paused(task)]

    def start(self, task):
        assert self.has_room(task.pool)
        assert not self.is_paused(task)
        self.pools.add_running(task)
        self.running.append(task)

    def fill(self):
        for pool in self.pools.with_queued_tasks():
            while task := self.pools.next_to_start(pool, self.limits, self.is_paused):
                assert task == self.waiting_in(pool)[0]
                self.queued.remove(task)
                self.start(task)

    @rule(chat=CHATS, pool=st.sampled_from(POOLS))
    def ask(self, chat, pool):
        self.asked += 1
        task = make_task(self.asked, chat, pool)
        if brake := self.pools.blocked_by(task, self.limits, self.is_paused):
            assert brake == ("paused" if self.is_paused(task) else "slot")
            self.pools.add_queued(task)
            self.queued.append(task)
        else:
            self.start(task)

    @precondition(lambda self: self.running or self.queued)
    @rule(data=st.data())
    def end_or_stop(self, data):
        task = data.draw(st.sampled_from(self.running + self.queued))
        (self.running if task in self.running else self.queued).remove(task)
        self.pools.remove(task)
        self.fill()

    @rule(pool=st.sampled_from(POOLS), limit=st.integers(0, 3))
    def configure(self, pool, limit):
        self.limits = {name: each for name, each in (self.limits | {pool: limit}).items() if each}
        self.fill()

    @rule(chat=CHATS)
    def pause(self, chat):
        self.paused.add(chat)

    @rule(chat=CHATS)
    def resume(self, chat):
        self.paused.discard(chat)
        self.pools = Pools(self.running, self.queued)
        self.fill()

    @invariant()
    def nothing_that_may_run_waits(self):
        assert not any(self.has_room(pool) and self.waiting_in(pool) for pool in POOLS)


TestPoolMachine = PoolMachine.TestCase


def test_a_new_task_does_not_overtake_one_that_is_about_to_start():
    index = Pools(queued=[make_task(1)])
    assert index.blocked_by(make_task(2), {"build": 5}, lambda _: False) == "slot"


def test_thousands_of_paused_tasks_are_passed_over_once():
    index = Pools(queued=[make_task(n, "paused" if n < 2000 else "a") for n in range(4000)])
    looked_at = []

    def is_paused(task):
        looked_at.append(task)
        return task.chat_id == "paused"

    for number in range(2000, 4000):
        task = index.next_to_start("build", {"build": 1}, is_paused)
        assert task.id == str(number)
        index.remove(task)
    assert len(looked_at) == 4000


@pytest.mark.parametrize(
    ("name", "hint"), [("biuld", "Did you mean build?"), ("gpu", "Choose from: build, default.")]
)
def test_an_unknown_pool_is_refused_with_the_choices_and_how_to_add_it(name, hint):
    for known in ("default", "build"):
        pools.check_name(known, {"build": 2}, "/config.toml")
    with pytest.raises(Refusal) as raised:
        pools.check_name(name, {"build": 2}, "/config.toml")
    assert raised.value.hint.startswith(hint)
    assert f'"{name}" = 2 below a line [pools] at the end of /config.toml' in raised.value.hint
