"""The hub as a whole: its status, its config, its backup and its stop."""

import asyncio
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from acpmuxd import __version__, journal
from acpmuxd.agents.harnesses import BUILT_IN, Harness
from acpmuxd.common.errors import Refusal
from acpmuxd.common.text import printable
from acpmuxd.common.types import Json
from acpmuxd.config import Config
from acpmuxd.core.access.authorization import Caller
from acpmuxd.hub import clock
from acpmuxd.hub.engine.admission import Admission
from acpmuxd.hub.engine.steps import Steps
from acpmuxd.hub.engine.transactions import Transactions, as_refusal
from acpmuxd.hub.jobs.job_registry import JobRegistry
from acpmuxd.hub.places import Home
from acpmuxd.store.backup import Backup
from acpmuxd.store.database import Database


@dataclass(repr=False, eq=False)
class HostService:
    _database: Database
    _transactions: Transactions
    _config: Config
    _admission: Admission
    _steps: Steps
    _jobs: JobRegistry
    _home: Home
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    _started_at: int = field(default_factory=clock.now)
    _backups: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(max_workers=1))

    def status(self) -> Json:
        config, home, supervisor = self._config, self._home, self._jobs.supervisor
        config_error = self._config_error()
        self._transactions.flush()
        return {
            "version": __version__,
            "pid": os.getpid(),
            "startedAt": self._started_at,
            "runBySystemd": home.run_by_systemd,
            "launcher": supervisor.launcher,
            "launcherReason": printable(supervisor.why),
            "socket": home.socket,
            "stateDir": printable(home.state_dir),
            "configFile": printable(home.config_file),
            "configError": config_error,
            "defaultHarness": config.values.default_harness,
            "harnesses": {name: _describe(name, each) for name, each in config.harnesses.items()},
            "sessions": self._database.chats.count(),
            "paused": self._steps.host.paused,
            "liveAgents": len(self._jobs.of_kind("agent")),
            "runningTasks": len(self._jobs.of_kind("task")),
        }

    def reload_config(self) -> Json:
        """Reads the config, and refuses a bad one. Returns the status."""
        self._config.require_valid()
        return self.status()

    def require_config(self, caller: Caller) -> None:
        """Refuses the person while the hub has never had a good config. Agents are still served."""
        if caller.is_person and not self._config.was_ever_valid:
            self._config.require_valid()

    def config_warning(self, caller: Caller) -> str | None:
        """Reads the config. Returns its error for the person, while an earlier good one applies."""
        error = self._config_error()
        return error if caller.is_person and self._config.was_ever_valid else None

    def _config_error(self) -> str | None:
        self._config.refresh()
        error = self._config.error
        return printable(f"{error.message}. {error.hint}") if error else None

    async def back_up(self, path: str) -> tuple[str, int]:
        """Copies the database in a thread. Returns the copy's real path and its size."""
        self._transactions.flush()
        backup = Backup(self._database.path, path)
        try:
            size = await asyncio.wrap_future(self._backups.submit(backup.write))
        except asyncio.CancelledError:
            backup.cancel()
            raise
        shown = os.fsencode(backup.path).decode(errors="replace")
        journal.event("storage", f"the database was backed up to {shown}", state="backed_up")
        return shown, size

    def stop(self) -> None:
        """Asks the hub to end. No turn starts from here on."""
        self._admission.set_blocked("stop", True)
        self.stopping.set()

    def explain(self, error: Exception, doing: str) -> Refusal:
        """Returns the refusal that a client gets for any exception from a service."""
        return as_refusal(self._database, error, doing)


def _describe(name: str, harness: Harness) -> Json:
    # Only the caller knows its own PATH, and only the hub the one that a harness may set instead.
    program = harness.argv[0]
    found = "PATH" in harness.env and shutil.which(program, path=harness.env["PATH"])
    return {
        "kind": harness.kind,
        "program": printable(found or program),
        "installHint": harness.install_hint,
        "builtIn": name in BUILT_IN,
    }
