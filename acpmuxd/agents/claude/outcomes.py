"""What a `result` says of how a run ended."""

from acpmuxd.agents.failures import classify
from acpmuxd.common.json_access import list_at, text_at
from acpmuxd.common.types import Json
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
}


def error_text(result: Json) -> str:
    errors = [error for error in list_at(result, "errors") if isinstance(error, str)]
    return text_at(result, "result") or "; ".join(errors) or "Claude Code gave no reason"


def outcome(result: Json, api_error: str) -> tuple[str, Failure | None]:
    """The ACP stop reason and the failure. `subtype` is `success` even after an API error."""
    if text_at(result, "terminal_reason").startswith("aborted"):
        return "cancelled", None
    if result.get("subtype") == "error_max_turns":
        return "max_turn_requests", None
    if not result.get("is_error"):
        reason = text_at(result, "stop_reason")
        return reason if reason in ("max_tokens", "refusal") else "end_turn", None
    failure = classify(error_text(result), result.get("api_error_status"))
    kind = _KINDS.get(api_error, failure.kind)
    message = f"{failure.message} ({LOGIN_REMEDY})" if kind == "login" else failure.message
    return "end_turn", Failure(kind, message)
