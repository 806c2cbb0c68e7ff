"""What a policy decides without the person."""

from typing import Literal, get_args

from acpmuxd.core.words import Policy

POLICIES: tuple[Policy, ...] = get_args(Policy)

_READS = ("read", "search", "think")
_APPROVED_KINDS = {"approve-reads": _READS, "approve-edits": (*_READS, "edit", "move", "delete")}

KNOWN_MODES: dict[str, Policy] = {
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


def decide(policy: Policy, tool_kind: object, is_question: bool) -> Literal["allow", "deny", "ask"]:
    if policy == "deny-all":
        return "deny"
    # No policy knows the answer to a question.
    if is_question:
        return "ask"
    approved = policy == "approve-all" or tool_kind in _APPROVED_KINDS.get(policy, ())
    return "allow" if approved else "ask"
