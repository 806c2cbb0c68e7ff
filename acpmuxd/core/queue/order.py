"""A chat's unanswered prompts, with the waiting ones in the order in which they would run.

`place` is the only way to change a prompt's state, or a waiting one's rank, so the lanes cannot
disagree with them.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import chain
from operator import attrgetter

from acpmuxd.core.queue.prompts import Digested, Done, Prompt, Rank, State, Waiting

by_rank = attrgetter("rank")


class Queue:
    """Waiting prompts lie in one lane each: `persons`, `ready`, or one for their kind of hold."""

    def __init__(self, prompts: Iterable[Prompt] = ()) -> None:
        self.unanswered: dict[str, Prompt] = {}
        self.size = 0
        self.persons: list[Prompt] = []
        self.ready: list[Prompt] = []
        """Agent messages that are not held."""
        self.held: list[Prompt] = []
        self.held_by_cancel = 0
        self.parked: list[Prompt] = []
        self.restored: list[Prompt] = []
        """What a backup held, the person's prompts too. Only the person frees them."""
        self.looped: list[Prompt] = []
        self.riders: list[Prompt] = []
        self.cut: dict[str, Prompt] = {}
        """Of all lanes, the prompts whose turn is to be continued."""
        self._later_lanes = (
            self.ready,
            self.held,
            self.parked,
            self.restored,
            self.looped,
            self.riders,
        )
        self._by_supersede_key: dict[tuple[str | None, str | None], dict[str, Prompt]] = {}
        for prompt in sorted(prompts, key=by_rank):
            self.place(prompt, prompt.state)

    def __len__(self) -> int:
        return len(self.persons) + sum(map(len, self._later_lanes))

    def __iter__(self) -> Iterator[Prompt]:
        return chain(self.persons, self.messages())

    def messages(self) -> Iterator[Prompt]:
        """Yields the waiting prompts that are not in `persons`, held or not, in order."""
        return merge(*self._later_lanes, key=by_rank)

    def carrier_of(self, prompt: Prompt) -> Prompt:
        """Returns the digest that contains a prompt, or else the prompt itself."""
        return self.unanswered[prompt.state.by] if isinstance(prompt.state, Digested) else prompt

    def position(self, prompt: Prompt) -> int:
        """Returns a waiting prompt's place in the queue, from 1."""
        if prompt.goes_first:
            return 1 + bisect_left(self.persons, prompt.rank, key=by_rank)
        ahead = sum(bisect_left(lane, prompt.rank, key=by_rank) for lane in self._later_lanes)
        return 1 + len(self.persons) + ahead

    def superseded_by(self, prompt: Prompt) -> list[Prompt]:
        """Returns the sender's waiting prompts with the same key.

        There are several when one came back from a turn or a digest after the next had arrived.
        """
        same_key = self._by_supersede_key.get((prompt.sender.address, prompt.supersede), {})
        return sorted(same_key.values(), key=by_rank)

    def place(self, prompt: Prompt, state: State, rank: Rank | None = None) -> None:
        self.take_out(prompt)
        prompt.state, prompt.rank = state, rank or prompt.rank
        if isinstance(state, Done):
            return
        self.unanswered[prompt.id] = prompt
        self.size += prompt.size
        if isinstance(state, Waiting):
            insort(self._lane(prompt), prompt, key=by_rank)
            self.held_by_cancel += state.held == "cancelled"
            if prompt.cut:
                self.cut[prompt.id] = prompt
            if prompt.supersede is not None:
                key = prompt.sender.address, prompt.supersede
                self._by_supersede_key.setdefault(key, {})[prompt.id] = prompt

    def take_out(self, prompt: Prompt) -> None:
        """Removes a prompt, so that its text or sender can change before it is placed again."""
        if self.unanswered.pop(prompt.id, None) is None:
            return
        self.size -= prompt.size
        if isinstance(prompt.state, Waiting):
            lane = self._lane(prompt)
            index = bisect_left(lane, prompt.rank, key=by_rank)
            while lane[index] is not prompt:
                index += 1
            del lane[index]
            self.cut.pop(prompt.id, None)
            self.held_by_cancel -= prompt.held == "cancelled"
            if prompt.supersede is not None:
                key = prompt.sender.address, prompt.supersede
                del self._by_supersede_key[key][prompt.id]
                if not self._by_supersede_key[key]:
                    del self._by_supersede_key[key]

    def _lane(self, prompt: Prompt) -> list[Prompt]:
        if prompt.goes_first:
            return self.persons
        if (held := prompt.held) == "restored":
            return self.restored
        if held == "loop":
            return self.looped
        if held == "next_turn":
            return self.riders
        return self.ready if held is None else self.parked if held == "parked" else self.held
