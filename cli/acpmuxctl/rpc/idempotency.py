"""Which requests may be sent again when a lost connection leaves their outcome unknown."""

from acpmuxctl.wire import Json, ensure_meta, new_key

ALWAYS, NEVER = "always", "never"

REPEAT_RULES = {
    # A repeat could stop the next hub.
    "_acpmux/shutdown": NEVER,
    # A repeat could free a loop that has run and been held again, and would misreport the first.
    "_acpmux/resume": NEVER,
    # Each of these is safe only with the field that is named. The hub knows a repeat by its key,
    "session/new": "idempotencyKey",
    "session/prompt": "promptId",
    "_acpmux/bg/start": "idempotencyKey",
    "_acpmux/mcp": "idempotencyKey",
    # and these could otherwise hit the next turn, the next request, or newer messages.
    "session/cancel": "promptId",
    "_acpmux/permission_respond": "requestId",
    "_acpmux/inbox_digest": "dryRun",
    # Reads, waits and subscriptions.
    "initialize": ALWAYS,
    "session/list": ALWAYS,
    "session/load": ALWAYS,
    "session/resume": ALWAYS,
    "$/cancel_request": ALWAYS,
    "_acpmux/attach": ALWAYS,
    "_acpmux/bg/list": ALWAYS,
    "_acpmux/bg/output": ALWAYS,
    "_acpmux/bg/wait": ALWAYS,
    "_acpmux/detach": ALWAYS,
    "_acpmux/events": ALWAYS,
    "_acpmux/gate": ALWAYS,
    "_acpmux/info": ALWAYS,
    "_acpmux/last": ALWAYS,
    "_acpmux/message": ALWAYS,
    "_acpmux/narrow": ALWAYS,
    "_acpmux/pending": ALWAYS,
    "_acpmux/schema": ALWAYS,
    "_acpmux/sessions": ALWAYS,
    "_acpmux/status": ALWAYS,
    "_acpmux/transcript": ALWAYS,
    "_acpmux/usage": ALWAYS,
    "_acpmux/view": ALWAYS,
    "_acpmux/wait": ALWAYS,
    "_acpmux/watch": ALWAYS,
    # Changes to a given state, which a repeat reaches again or is refused for having reached.
    "session/close": ALWAYS,
    "session/delete": ALWAYS,
    "session/set_config_option": ALWAYS,
    "session/set_mode": ALWAYS,
    "_acpmux/backup": ALWAYS,
    "_acpmux/bg/stop": ALWAYS,
    "_acpmux/kill": ALWAYS,
    "_acpmux/pause": ALWAYS,  # With `now` too: no later turn can have started.
    "_acpmux/queue_edit": ALWAYS,
    "_acpmux/queue_remove": ALWAYS,
    "_acpmux/reload": ALWAYS,
    "_acpmux/rename": ALWAYS,
    "_acpmux/set_budget": ALWAYS,
    "_acpmux/set_parent": ALWAYS,
    "_acpmux/set_brief": ALWAYS,
    "_acpmux/set_policy": ALWAYS,
    "_acpmux/set_trust": ALWAYS,
    "_acpmux/set_turn_cap": ALWAYS,
    "_acpmux/start": ALWAYS,
}
"""Has a row for each of the hub's methods. One that only a newer hub knows is never repeated."""


def is_repeatable(method: str, params: Json) -> bool:
    rule = REPEAT_RULES.get(method, NEVER)
    if rule in (ALWAYS, NEVER):
        return rule == ALWAYS
    return bool(_own_fields(method, params).get(rule))


def add_key(method: str, params: Json) -> None:
    """Gives a request that makes something a fresh key, unless it has one."""
    field = REPEAT_RULES.get(method)
    if field and (field == "idempotencyKey" or method == "session/prompt"):
        fields = _own_fields(method, params)
        if fields.get(field) is None:
            fields[field] = new_key()


def _own_fields(method: str, params: Json) -> Json:
    """Returns where acpmux's fields are. ACP's own methods keep them in `_meta.acpmux`."""
    return ensure_meta(params) if method.startswith("session/") else params
