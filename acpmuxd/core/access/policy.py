"""What a policy decides without the person."""

from typing import Literal, get_args

from acpmuxd.common.types import Json, Policy
from acpmuxd.core.access.call_paths import (
    FileSystem,
    edits_only_project_files,
    may_read_private_files,
)

POLICIES: tuple[Policy, ...] = get_args(Policy)

_READS = ("read", "search", "think")
EDITS = ("edit", "move", "delete")

PLAN = "plan"
"""The mode in which an agent only reads, and proposes what it would do."""

KNOWN_MODES: dict[str, Policy] = {
    "ask": "ask",
    "default": "ask",
    PLAN: "ask",
    "read-only": "ask",
    "acceptEdits": "approve-edits",
    "autoEdit": "approve-edits",
    "auto": "approve-all",
    "bypassPermissions": "approve-all",
    "yolo": "approve-all",
}
"""Agents' own modes, and the policy that each amounts to."""


def is_wider(policy: Policy, than: Policy) -> bool:
    return POLICIES.index(policy) > POLICIES.index(than)


def narrower(first: Policy, second: Policy) -> Policy:
    return min(first, second, key=POLICIES.index)


def mode_exceeds(mode: str, policy: Policy) -> bool:
    """True if the mode may let the agent do unasked what the policy would not."""
    amounts_to = KNOWN_MODES.get(mode, "approve-all")
    return amounts_to != "ask" and is_wider(amounts_to, policy)


def decide(
    policy: Policy, folder: str, call: Json, is_question: bool, files: FileSystem
) -> Literal["allow", "deny", "ask"]:
    """Returns the policy's answer to a tool call in the chat's folder."""
    if policy == "deny-all":
        return "deny"
    # No policy knows the answer to a question.
    if is_question or policy == "ask":
        return "ask"
    if policy == "approve-all":
        return "allow"
    return "ask" if is_wider(_needed_policy(folder, call, files), policy) else "allow"


def _needed_policy(folder: str, call: Json, files: FileSystem) -> Policy:
    """Returns the narrowest policy that allows the call."""
    kind, arguments = call.get("kind"), call.get("rawInput")
    # Codex gives a shell line the kind of what it seems to do.
    is_command = isinstance(arguments, dict) and "command" in arguments
    if kind in _READS and not (is_command or may_read_private_files(files, folder, call)):
        return "approve-reads"
    if kind in EDITS and edits_only_project_files(files, folder, call):
        return "approve-edits"
    return "approve-all"
