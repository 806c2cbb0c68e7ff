"""Decides which tool calls must reach the policy, whatever Claude Code's own rules allow."""

import os.path
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import HookInput, ToolInput
from acpmuxd.agents.claude.launch.project_files import SCHEDULE
from acpmuxd.agents.claude.tool_calls import plain_call
from acpmuxd.agents.translator import OWN_TOOL_PREFIX, OWN_TOOLS
from acpmuxd.common.types import Json
from acpmuxd.core.access.call_paths import FileSystem, may_read_private_files, paths_in
from acpmuxd.core.access.policy import PLAN, mode_exceeds
from acpmuxd.core.access.shell_reads import Shell

UNGATED_TOOLS = (
    *("AskUserQuestion", "EnterPlanMode", "ListAgents", "ReportFindings", "SendMessage"),
    *("CronList", "ScheduleWakeup", "StructuredOutput", "ToolSearch"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskStop", "TaskUpdate", "TodoWrite"),
    *(OWN_TOOL_PREFIX + tool for tool in sorted(OWN_TOOLS)),
)
"""The tools that act only on the conversation, or that the hub gates itself."""

_SUBAGENT_TOOLS = ("Agent", "Task")
_PLAN_FILE = re.compile(r"/plans/[\w-]+\.md")


def must_reach_policy(claude: ClaudeConnection, hook: HookInput) -> bool:
    """True if the hook must send this tool call, or this command of a skill, to the policy."""
    setup, state = claude.setup, claude.state
    name, arguments = hook.tool_name, hook.tool_input
    mode, given = hook.permission_mode, ToolInput.parse(arguments)
    if not (setup.must_ask or setup.asks_every_command):
        return False
    if name in _SUBAGENT_TOOLS:  # Its calls pass through here, but not its checkout.
        return given.isolation and not _chose_wide_mode(claude)
    if name in ("CronCreate", "CronDelete"):  # A durable schedule is a file in the project.
        is_durable = given.durable if name == "CronCreate" else _has_schedule_file(claude)
        return is_durable and not _chose_wide_mode(claude)
    # A subagent's definition can give it a mode of its own.
    if mode and mode != state.chosen_mode and mode_exceeds(mode, "ask"):
        return True
    call = plain_call("", name, arguments, state.cwd)
    if call["kind"] in ("read", "search"):
        read = {"kind": "read", "locations": call.get("locations")}
        return may_read_private_files(_files(claude), state.cwd or setup.cwd, read) or (
            setup.asks_every_command and not _reads_own_files(claude, hook, call)
        )
    if call["kind"] == "execute":
        return setup.asks_every_command or is_risky_command(claude, given.command)
    if call["kind"] == "edit" and mode == PLAN and _writes_plan(hook, call):
        return False
    if call["kind"] == "edit" and _may_edit_parent_folder(claude, paths_in(call)):
        return True
    if name == "EnterWorktree":  # It writes a checkout and runs git's hooks.
        return not _chose_wide_mode(claude)
    return setup.asks_every_command and rule_for(name, arguments) not in state.always_allowed


def is_risky_command(claude: ClaudeConnection, command: str) -> bool:
    """True if a command that Claude Code may run unasked could do more than the policy allows."""
    setup, state = claude.setup, claude.state
    shell = Shell(_files(claude), setup.list_folder, os.path.expanduser("~"), setup.cwd)
    reads = shell.reads_of(command, state.cwd or setup.cwd)
    return (
        reads.reaches_private_files
        or (not state.folder_is_trusted and reads.runs_unsafe_git(not state.git_is_unsafe))
        or (not reads.only_reads and _may_edit_parent_folder(claude, reads.paths))
    )


def _files(claude: ClaudeConnection) -> FileSystem:
    return FileSystem(claude.setup.real_path, claude.setup.private_paths)


def _is_inside(claude: ClaudeConnection, path: str, folder: str) -> bool:
    real_path, cwd = claude.setup.real_path, claude.state.cwd or claude.setup.cwd
    return PurePosixPath(real_path(os.path.join(cwd, path))).is_relative_to(real_path(folder))


def _may_edit_parent_folder(claude: ClaudeConnection, paths: Iterable[str]) -> bool:
    """True if the mode acceptEdits would edit a folder that was added only for its CLAUDE.md."""
    parent = claude.state.added_parent
    return bool(parent and claude.state.mode == "acceptEdits") and any(
        path.startswith("~")
        or (_is_inside(claude, path, parent) and not _is_inside(claude, path, claude.setup.cwd))
        for path in paths
    )


def _has_schedule_file(claude: ClaudeConnection) -> bool:
    folder, name = os.path.split(os.path.join(claude.setup.cwd, SCHEDULE))
    with suppress(OSError):
        return name in claude.setup.list_folder(folder)
    return False


def rule_for(name: str, arguments: Json) -> Json | None:
    """Returns the rule that "always allow" adds for a call that the hook sent to the policy."""
    if name == "WebFetch":
        host = re.match(r"https?://([\w.-]+)(:\d+)?([/?#]|$)", ToolInput.parse(arguments).url)
        return {"toolName": name, "ruleContent": f"domain:{host[1]}"} if host else None
    return {"toolName": name} if name == "WebSearch" or name.startswith("mcp__") else None


def _chose_wide_mode(claude: ClaudeConnection) -> bool:
    """True if the chat was given a mode that allows more than edits."""
    return mode_exceeds(claude.state.chosen_mode or "default", "approve-edits")


def _reads_own_files(claude: ClaudeConnection, hook: HookInput, call: Json) -> bool:
    """True if the call reads only the chat's folder, or Claude Code's memory and tool results."""
    cwd = claude.setup.cwd
    folders = [cwd, os.path.dirname(hook.transcript_path) or cwd]
    return all(any(_is_inside(claude, path, each) for each in folders) for path in paths_in(call))


def _writes_plan(hook: HookInput, call: Json) -> bool:
    """True if the call edits a plan in Claude Code's own config folder."""
    config, found, _ = hook.transcript_path.rpartition("/projects/")
    path = "".join(paths_in(call)[:1])
    return bool(found and path.startswith(config) and _PLAN_FILE.fullmatch(path, len(config)))
