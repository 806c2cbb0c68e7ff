"""The config file: its models, and errors that name the key and the remedy."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from acpmuxd.agents.harnesses import BUILT_IN, Harness, Kind, Program
from acpmuxd.common.errors import Refusal
from acpmuxd.common.text import choice_hint
from acpmuxd.common.types import Policy
from acpmuxd.core.limits import amounts
from acpmuxd.core.limits.amounts import Amount
from acpmuxd.core.limits.host import Limits
from acpmuxd.protocol.base import ChatName, Environment, Label, OsString

Launcher = Literal["auto", "systemd", "direct"]
Limit = Annotated[int, Field(ge=0, le=10**9)]

SAVE_SECS = 0.05
STARTS_PER_CORE = 2
"""An agent waits for the disk or the network in part of its start."""


def _amount(value: object) -> Amount:
    try:
        return amounts.parse(str(value))
    except Refusal as refusal:
        raise ValueError(refusal.message) from None


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class HarnessTable(_Table):
    """A `[harness.NAME]` table. What it leaves out comes from the built-in harness of that name."""

    kind: Kind | None = None
    argv: Annotated[list[OsString], Field(min_length=1)] | None = None
    env: Environment = {}
    asking_mode: Label | None = None
    runs: Program | None = None


class ConfigFile(_Table):
    default_harness: str = "claude"
    policy: Policy = "ask"
    launcher: Launcher = "auto"
    notify_command: OsString | None = None
    auto_digest_at: Annotated[int, Field(ge=0)] = 20
    idle_agent_secs: Annotated[float, Field(ge=0, le=10**9)] = 600
    max_running_turns: Limit = 0
    max_family_chats: Annotated[Limit, Field(ge=1)] = 40
    max_depth: Limit = 3
    max_idle_hops: Limit = 20
    max_hops: Limit = 1000
    stall_secs: Annotated[float, Field(ge=0, le=10**9)] = 900
    daily_budget: Annotated[Amount, PlainValidator(_amount)] | None = None
    pools: dict[ChatName, Annotated[Limit, Field(ge=1)]] = {}
    harness: dict[ChatName, HarnessTable] = {}

    @cached_property
    def limits(self) -> Limits:
        return Limits(
            self.max_running_turns,
            STARTS_PER_CORE * len(os.sched_getaffinity(0)),
            self.max_family_chats,
            self.max_depth,
            self.max_idle_hops,
            self.max_hops,
            self.stall_secs,
            self.daily_budget,
        )


_EXAMPLES = {
    "argv": 'argv = ["my-agent", "--acp"]',
    "env": 'env = { KEY = "value" }, with every value in quotes',
    "asking_mode": 'asking_mode = "one of the agent\'s modes"',
    "harness": "[harness.NAME], with a name of letters, digits and dashes",
    "notify_command": 'notify_command = "a shell command"',
    "default_harness": 'default_harness = "claude"',
    "auto_digest_at": "auto_digest_at = 20, or 0 for off, without quotes",
    "idle_agent_secs": "idle_agent_secs = 600, or 0 for off, without quotes",
    "max_running_turns": "max_running_turns = 8, or 0 for no limit, without quotes",
    "max_family_chats": "max_family_chats = 40, at least 1 and without quotes",
    "max_depth": "max_depth = 3, or 0 for no children, without quotes",
    "max_idle_hops": "max_idle_hops = 20, or 0 for off, without quotes",
    "max_hops": "max_hops = 1000, or 0 for off, without quotes",
    "stall_secs": "stall_secs = 900, in seconds, or 0 for off, without quotes",
    "daily_budget": 'daily_budget = "200usd", "50Mtok" or "2000turns", or leave it out for none',
    "pools": "[pools], then a line such as build = 2: a name of letters, digits and dashes, "
    "and at least 1, without quotes",
}
_CHOICES = {
    "policy": get_args(Policy),
    "launcher": get_args(Launcher),
    "kind": get_args(Kind),
    "runs": get_args(Program),
}


class Config:
    """The current settings. While the file is invalid, the last valid settings stay in force."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.values = ConfigFile.model_construct()
        self.harnesses = BUILT_IN
        self.error: Refusal | None = None
        self.was_ever_valid = False
        self.listeners: list[Callable[[], object]] = []
        """Each is called once new settings are in force, perhaps in the middle of a step."""
        self._last_content: object = "never"
        self.refresh()

    def refresh(self) -> None:
        """Reads the file again, and sets either `values` or `error`."""
        try:
            content = self._read()
            if not content and self._last_content not in (b"", "never"):
                # An editor may be in the middle of saving, and no file would mean no limits.
                time.sleep(SAVE_SECS)
                content = self._read()
        except OSError as error:
            self._last_content = "unreadable"
            self.error = self._invalid(
                f"cannot be read: {error.strerror}", "Make it a readable file."
            )
            return
        if content != self._last_content:
            try:
                values = self._parse(content) if content else ConfigFile.model_construct()
                self.values, self.harnesses = values, self._harnesses(values)
                self.error, self.was_ever_valid = None, True
                for listener in self.listeners:
                    listener()
            except Refusal as refusal:
                self.error = refusal
            self._last_content = content

    def _read(self) -> bytes:
        try:
            with open(self.path, "rb") as file:
                return file.read()
        except FileNotFoundError:
            return b""

    def require_valid(self) -> None:
        """Reads the file again, and raises a Refusal if it is invalid."""
        self.refresh()
        if self.error:
            raise self.error.with_traceback(None)

    def harness(self, name: str) -> Harness:
        if name not in self.harnesses:
            raise Refusal(
                "harness.unknown",
                f"there is no harness named {name}",
                f"{choice_hint(name, self.harnesses)} "
                f"To add one, put [harness.NAME] in {self.path}.",
            )
        return self.harnesses[name]

    def _invalid(self, problem: str, hint: str) -> Refusal:
        return Refusal("config.invalid", f"{self.path}: {problem}", hint)

    def _parse(self, content: bytes) -> ConfigFile:
        import tomllib  # Many hosts have no config file, and start-up is sooner without this.

        try:
            table = tomllib.loads(content.decode("utf-8-sig"))
            self._check_pools(table.get("pools"))
            return ConfigFile.model_validate(table)
        except UnicodeDecodeError as error:
            raise self._invalid(f"byte {error.start} is not UTF-8", "Save it as UTF-8.") from None
        except ValidationError as error:
            raise self._invalid(*_explain(error.errors()[0])) from None
        except (ValueError, RecursionError) as error:
            hint = 'Write each setting once, as key = "text" with straight quotes, or key = 20.'
            raise self._invalid(f"not valid TOML: {error}", hint) from None

    def _check_pools(self, pools: object) -> None:
        """Refuses a limit that was typed below `[pools]`, where it would pass for a pool."""
        for name in pools if isinstance(pools, dict) else ():
            if name in ConfigFile.model_fields:
                hint = f"Move {name} above the line [pools]."
                raise self._invalid(f"{name} is a setting, and cannot name a pool", hint)

    def _harnesses(self, values: ConfigFile) -> dict[str, Harness]:
        harnesses = dict(BUILT_IN)
        for name, table in values.harness.items():
            base = BUILT_IN.get(name, Harness("acp", []))
            if not (argv := table.argv or base.argv):
                raise self._invalid(f"harness.{name} has no argv", f"Add {_EXAMPLES['argv']}.")
            argv = [os.path.expanduser(argv[0]), *argv[1:]]
            harness = replace(
                base,
                kind=table.kind or base.kind,
                argv=argv,
                env=base.env | table.env,
                runs=table.runs or base.runs,
            )
            usual_mode = BUILT_IN[harness.program].asking_mode if harness.program else None
            harnesses[name] = replace(harness, asking_mode=table.asking_mode or usual_mode)
        if values.default_harness not in harnesses:
            problem = f"default_harness: there is no harness named {values.default_harness}"
            raise self._invalid(problem, choice_hint(values.default_harness, harnesses))
        return harnesses


def _explain(error: Any) -> tuple[str, str]:
    """Returns the problem and the hint for one of pydantic's errors."""
    path = [str(part) for part in error["loc"]]
    key = ".".join(path)
    in_harness = path[0] == "harness" and len(path) > 2 and path[2] != "[key]"
    setting = path[2] if in_harness else path[0]
    if error["type"] == "extra_forbidden":
        if in_harness and setting in ConfigFile.model_fields:
            return f"unknown key {key}", f"Move {setting} above the first [harness.NAME] line."
        known = (HarnessTable if in_harness else ConfigFile).model_fields
        return f"unknown key {key}", choice_hint(setting, known)
    if setting in _CHOICES:
        return f"{key} cannot be {error['input']!r}", choice_hint(
            str(error["input"]), _CHOICES[setting]
        )
    problem = error["msg"].removeprefix("Value error, ")
    return f"{key}: {problem}", f"Write it as {_EXAMPLES[setting]}."
