"""The hub's parts, wired together, and its start from whatever the last hub left."""

import asyncio
from functools import partial

from acpmuxd.config import Config
from acpmuxd.core import lifecycle
from acpmuxd.hub import clock, trail
from acpmuxd.hub.agents import Agents
from acpmuxd.hub.audience import Audience
from acpmuxd.hub.chats import Chats
from acpmuxd.hub.directory import Directory
from acpmuxd.hub.environment import Home
from acpmuxd.hub.jobs import Jobs
from acpmuxd.hub.notices import Notices
from acpmuxd.hub.pings import Pings
from acpmuxd.hub.purger import Purger
from acpmuxd.hub.task_places import TaskPlaces
from acpmuxd.hub.tasks import Tasks
from acpmuxd.hub.timers import Timers
from acpmuxd.hub.trash import Trash
from acpmuxd.hub.writer import Writer
from acpmuxd.store.database import Database

FIRST_SWEEP_SECS = 1
SWEEP_SECS = 86_400


class Hub:
    def __init__(self, home: Home, database: Database) -> None:
        self.home = home
        self.database = database
        self.started_at = clock.now()
        self.stopping = asyncio.Event()
        self._pauses = {"recovery"}
        self.config = config = Config(home.config_file)
        self.writer = writer = Writer(database)
        self.audience = Audience()
        self.places = places = TaskPlaces(home.state_dir)
        self.chats = chats = Chats(database, writer, config, self.audience, home.private_paths)
        self.jobs = jobs = Jobs(
            database, writer, home, config.values.launcher, partial(self._pause, "shutdown")
        )
        self._trash = trash = Trash(database, writer, home.state_dir)
        self.agents = Agents(database, writer, config, chats, jobs, trash, home)
        self.notices = Notices(database, writer, chats, places)
        self.tasks = Tasks(database, writer, chats, jobs, self.notices, trash, places, home.socket)
        self.purger = Purger(database, writer)
        self.directory = Directory(
            database, writer, chats, self.tasks, self.notices, self.audience, trash, home
        )
        chats.driver = self.agents
        self.timers = Timers(writer, chats)
        self.pings = Pings(database, writer, config, home.socket)
        chats.listeners += [part.on_stored for part in (self.audience, self.timers, self.pings)]
        chats.listeners.append(trail.on_stored)
        jobs.on_output = self.agents.on_output
        jobs.settlers |= {"agent": self.agents.settle, "task": self.tasks.settle}

    @property
    def live_agents(self) -> int:
        return sum(known.job.kind == "agent" for known in self.jobs.known.values())

    async def open(self) -> None:
        await self.jobs.supervisor.open()
        self.jobs.pick_up()
        self.tasks.pick_up()
        self.pings.pick_up()
        for ref in self.database.chats.live():
            self.writer.persist(partial(self._resume, ref.id, restarted=True))
        self.writer.persist(self.notices.offer_all_owed)
        # Only then can a chat tell whether its agent is there to take a prompt.
        await self.jobs.supervisor.caught_up()
        self._pause("recovery", False)
        self.writer.flush()
        asyncio.get_running_loop().call_later(FIRST_SWEEP_SECS, self._sweep)

    def stop(self) -> None:
        """Asks the service to end. No turn starts from here on."""
        self._pause("stop", True)
        self.stopping.set()

    def close(self) -> None:
        """Agents and tasks run on, and whatever they do from here is the next hub's news."""
        self.writer.flush()
        self.jobs.close()

    def _pause(self, cause: str, holds: bool) -> None:
        """No turn or agent starts while any cause holds."""
        self._pauses = self._pauses | {cause} if holds else self._pauses - {cause}
        self.chats.paused = bool(self._pauses)
        if not self._pauses:
            self.writer.persist(self._resume_all)

    def _resume_all(self) -> None:
        for ref in self.database.chats.live():
            self.writer.persist(partial(self._resume, ref.id, restarted=False))

    def _resume(self, chat_id: str, restarted: bool) -> None:
        if self.chats.find(chat_id):
            with self.chats.step(chat_id) as step:
                if restarted:
                    lifecycle.hub_restarted(step)

    def _sweep(self) -> None:
        asyncio.get_running_loop().call_later(SWEEP_SECS, self._sweep)
        self.writer.persist(self.tasks.remove_expired)
        self._trash.empty()
        self.purger.resume()
        self.agents.keep_contexts()
