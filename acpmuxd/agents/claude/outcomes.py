"""Reads from a `result` frame how a run ended."""

from acpmuxd.agents.claude.frames import Result
from acpmuxd.agents.failures import classify
from acpmuxd.core.agent.events import Failure, FailureKind

LOGIN_REMEDY = (
    "Sign in with `claude auth login` on this host, "
    "or check the ANTHROPIC_API_KEY in the chat's environment."
)

# None of these is the prompt's fault.
_KINDS: dict[str, FailureKind] = {
    "authentication_failed": "login",
    "oauth_org_not_allowed": "login",
    "account_on_hold": "login",
    "verification_required": "login",
    "cloud_credential_error": "login",
    "rate_limit": "rate_limit",
    "overloaded": "rate_limit",
    "billing_error": "rate_limit",
    "server_error": "unavailable",
    "model_not_found": "startup",
}


def error_text(result: Result) -> str:
    return result.result or "; ".join(result.errors) or "Claude Code gave no reason"


def outcome(result: Result, api_error: str, resets_at: int | None) -> tuple[str, Failure | None]:
    """Returns the ACP stop reason and any failure. `subtype` is `success` after an API error."""
    if result.terminal_reason.startswith("aborted"):
        return "cancelled", None
    if result.subtype == "error_max_turns":
        return "max_turn_requests", None
    if not result.is_error:
        reason = result.stop_reason
        return reason if reason in ("max_tokens", "refusal") else "end_turn", None
    failure = classify(error_text(result), result.api_error_status)
    kind = _KINDS.get(api_error, failure.kind)
    message = f"{failure.message} ({LOGIN_REMEDY})" if kind == "login" else failure.message
    return "end_turn", Failure(
        kind,
        message,
        resets_at=resets_at if kind == "rate_limit" else None,
        # Claude Code stores a prompt before it calls the model, and never takes it back.
        prompt_in_context=bool(api_error) and kind != "error",
    )
