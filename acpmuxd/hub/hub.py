"""The hub's parts, wired together, and its recovery from whatever the last hub left."""

import asyncio

from acpmuxd.config import Config
from acpmuxd.hub.engine.admission import Admission
from acpmuxd.hub.engine.chat_registry import ChatRegistry
from acpmuxd.hub.engine.pubsub import PubSub
from acpmuxd.hub.engine.purger import Purger
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.timers import Timers
from acpmuxd.hub.engine.transactions import Transactions
from acpmuxd.hub.engine.trash import Trash
from acpmuxd.hub.jobs.agent_output import AgentOutput
from acpmuxd.hub.jobs.agents import Agents
from acpmuxd.hub.jobs.job_registry import JobRegistry
from acpmuxd.hub.jobs.notices import Notices
from acpmuxd.hub.jobs.task_runner import TaskRunner
from acpmuxd.hub.places import Home
from acpmuxd.hub.services import Services
from acpmuxd.hub.services.callers import CallerService
from acpmuxd.hub.services.chat_changes import ChatChanges
from acpmuxd.hub.services.chats import ChatService
from acpmuxd.hub.services.host import HostService
from acpmuxd.hub.services.inbox import InboxService
from acpmuxd.hub.services.limits import LimitService
from acpmuxd.hub.services.messages import MessageService
from acpmuxd.hub.services.permissions import PermissionService
from acpmuxd.hub.services.queries import QueryService
from acpmuxd.hub.services.records import RecordService
from acpmuxd.hub.services.settings import SettingsService
from acpmuxd.hub.services.tasks import TaskService
from acpmuxd.hub.sinks import audit_log
from acpmuxd.hub.sinks.notify_command import NotifyCommand
from acpmuxd.store.database import Database

FIRST_SWEEP_SECS = 1
SWEEP_SECS = 86_400


class Hub:
    """Each part is given only earlier parts. One that must hear from those subscribes to them."""

    def __init__(self, home: Home, database: Database) -> None:
        self.database = database
        self.config = config = Config(home.config_file)
        self.transactions = transactions = Transactions(database)
        self.pubsub = pubsub = PubSub()
        self.admission = admission = Admission()
        self.registry = registry = ChatRegistry(database)
        self.trash = trash = Trash(database, transactions, home.state_dir)
        self.purger = purger = Purger(database, transactions)
        self.jobs = jobs = JobRegistry(
            database, transactions, admission, home, config.values.launcher
        )
        self.agents = agents = Agents(database, transactions, config, jobs, home)
        self.steps = steps = Steps(
            database, transactions, config, pubsub, admission, agents, home.private_paths
        )
        self.agent_output = AgentOutput(transactions, steps, jobs, agents, trash)
        self.notices = notices = Notices(database, transactions, steps, home)
        self.tasks = tasks = TaskRunner(
            database, transactions, config, admission, steps, jobs, notices, trash, home
        )
        self.timers = Timers(transactions, steps, pubsub)
        self.notify_command = NotifyCommand(database, transactions, config, pubsub, home.socket)
        pubsub.step_listeners.append(audit_log.log_step)

        permissions = PermissionService(database, transactions, steps, pubsub, admission)
        changes = ChatChanges(
            database, transactions, steps, registry, pubsub, tasks, notices, trash, home
        )
        limits = LimitService(database, transactions, config, steps, registry, tasks)
        callers = CallerService(database, steps, jobs, self.agent_output)
        self.services = Services(
            callers=callers,
            chats=ChatService(
                database,
                transactions,
                config,
                steps,
                registry,
                changes,
                jobs,
                purger,
                permissions,
                limits,
            ),
            host=HostService(database, transactions, config, admission, steps, jobs, home),
            inbox=InboxService(transactions, steps),
            limits=limits,
            messages=MessageService(transactions, steps, pubsub, callers),
            permissions=permissions,
            queries=QueryService(database, transactions, steps, registry, pubsub, jobs),
            records=RecordService(database, transactions, steps, pubsub),
            settings=SettingsService(transactions, steps, registry, pubsub),
            tasks=TaskService(
                database, transactions, config, steps, jobs, tasks, callers, permissions, home
            ),
        )

    async def open(self) -> None:
        """Takes over the last hub's jobs, chats, pings and notices, and then lets turns start."""
        await self.jobs.supervisor.open()
        self.jobs.recover()
        self.tasks.recover()
        self.notify_command.recover()
        self.steps.recover()
        self.transactions.retry_until_committed(self.notices.offer_all_owed)
        # Only then can a chat tell whether its agent is there to take a prompt.
        await self.jobs.supervisor.wait_until_caught_up()
        self.admission.set_blocked("recovery", False)
        self.transactions.flush()
        asyncio.get_running_loop().call_later(FIRST_SWEEP_SECS, self._sweep)

    def close(self) -> None:
        """Commits, and stops watching jobs. They run on, and the next hub reads what they did."""
        self.transactions.flush()
        self.jobs.close()

    def _sweep(self) -> None:
        """Does the daily housekeeping."""
        asyncio.get_running_loop().call_later(SWEEP_SECS, self._sweep)
        self.transactions.retry_until_committed(self.tasks.remove_expired)
        self.trash.empty()
        self.purger.resume()
        self.agents.keep_contexts()
