"""What a policy decides without the person."""

from pathlib import PurePosixPath
from typing import Literal, get_args

from acpmuxd.core.frames import Json
from acpmuxd.core.words import Policy

POLICIES: tuple[Policy, ...] = get_args(Policy)

_READS = ("read", "search", "think")
EDITS = ("edit", "move", "delete")

KNOWN_MODES: dict[str, Policy] = {
    "ask": "ask",
    "default": "ask",
    "plan": "ask",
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


def mode_exceeds(mode: str, policy: Policy) -> bool:
    """Whether the mode may let the agent do unasked what the policy would not."""
    amounts_to = KNOWN_MODES.get(mode, "approve-all")
    return amounts_to != "ask" and is_wider(amounts_to, policy)


def paths_in(call: Json) -> list[str]:
    parts = [*(call.get("locations") or ()), *(call.get("content") or ())]
    return list(dict.fromkeys(str(part["path"]) for part in parts if "path" in part))


def _is_project_file(path: str, folder: str) -> bool:
    """Hidden files hold git's hooks and the agents' own rules, so an edit there runs commands."""
    place = PurePosixPath(folder, path)
    return (
        place.is_relative_to(folder)
        and not path.startswith("~")
        and not any(part.startswith(".") for part in place.relative_to(folder).parts)
    )


def _stays_in(folder: str, edit: Json) -> bool:
    paths = paths_in(edit)
    hides_one_end = edit["kind"] == "move" and len(paths) == 1
    return not hides_one_end and all(_is_project_file(path, folder) for path in paths)


def decide(
    policy: Policy, folder: str, call: Json, is_question: bool
) -> Literal["allow", "deny", "ask"]:
    if policy == "deny-all":
        return "deny"
    # No policy knows the answer to a question.
    if is_question:
        return "ask"
    needed: Policy = "approve-all"
    if call.get("kind") in _READS:
        needed = "approve-reads"
    elif call.get("kind") in EDITS and _stays_in(folder, call):
        needed = "approve-edits"
    return "ask" if is_wider(needed, policy) else "allow"
