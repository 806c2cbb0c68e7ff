"""The errors that clients get, each with a stable reason."""

from typing import Any, Literal

Reason = Literal[
    "agent.died",
    "agent.login_required",
    "agent.rate_limited",
    "agent.setting_refused",
    "agent.start_failed",
    "agent.turn_failed",
    "backup.failed",
    "backup.file_in_the_way",
    "budget.cannot_count",
    "budget.invalid",
    "caller.not_allowed",
    "caller.not_proven",
    "caller.origin_refused",
    "config.invalid",
    "harness.program_missing",
    "harness.unknown",
    "hub.already_running",
    "hub.cannot_start",
    "hub.internal_error",
    "hub.out_of_resources",
    "inbox_digest.caller_not_proven",
    "inbox_digest.dropped",
    "inbox_digest.origin_refused",
    "inbox_digest.other_agent",
    "launcher.limit_unenforceable",
    "launcher.unavailable",
    "limit.family_too_deep",
    "limit.family_too_large",
    "limit.line_too_long",
    "limit.nested_too_deep",
    "limit.queue_full",
    "limit.too_many_requests",
    "limit.too_many_tasks",
    "permission.denied",
    "permission.invalid_answer",
    "permission.not_pending",
    "permission.person_required",
    "pool.unknown",
    "prompt.id_conflict",
    "prompt.not_found",
    "prompt.not_waiting",
    "prompt.reserved",
    "request.cancelled",
    "request.invalid",
    "request.invalid_params",
    "request.key_conflict",
    "request.method_not_found",
    "request.parse_error",
    "session.ambiguous",
    "session.closed",
    "session.folder_missing",
    "session.name_taken",
    "session.no_environment",
    "session.not_found",
    "storage.damaged",
    "storage.full",
    "storage.locked",
    "storage.read_only",
    "storage.too_new",
    "task.folder_missing",
    "task.not_found",
    "wait.timeout",
]

ClientReason = Literal[
    "bridge.outcome_unknown",
    "client.bad_file",
    "client.bad_folder",
    "client.os_error",
    "client.usage",
    "demo.failed",
    "host.bad_path",
    "host.no_bus",
    "host.no_manager",
    "host.no_ssh",
    "host.other_home",
    "host.unreachable",
    "hub.not_running",
    "hub.start_failed",
    "hub.unit_failed",
    "hub.unreachable",
    "prompt.cancelled",
    "prompt.cut_short",
    "prompt.withdrawn",
]
"""The reasons that only `acpmuxctl` and its bridges report."""


class Refusal(Exception):
    """An error for a client. `message` names the cause, and `hint` the remedy.

    `details` are sent beside the reason and the hint in `error.data`.
    """

    def __init__(self, reason: Reason, message: str, hint: str, **details: Any) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.hint = hint
        self.details = details


def invalid_params(problem: str, hint: str = "See: acpmuxctl daemon schema") -> Refusal:
    return Refusal("request.invalid_params", problem, hint)


def chat_not_found(name: str, hint: str = "List the chats with: acpmuxctl ls") -> Refusal:
    return Refusal("session.not_found", f"there is no chat {name}", hint)
