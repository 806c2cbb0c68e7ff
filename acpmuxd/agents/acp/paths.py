"""Remembers the files that each open tool call has named: its permission request may omit them.

`approve-edits` judges an edit by these paths. So they add up over a call's updates, even malformed
updates, and an edit whose paths could not be kept is left to the person.
"""

import orjson

from acpmuxd.agents.acp.state import AcpState
from acpmuxd.common.json_access import objects_at, text_at
from acpmuxd.common.types import Json
from acpmuxd.core.access.policy import EDITS

# The paths are saved with every step of the hub.
MAX_CALLS = 64
MAX_BYTES_PER_CALL = 16 * 1024


def _named_in(call: Json) -> list[str]:
    parts = objects_at(call, "locations") + objects_at(call, "content")
    return [path for part in parts if (path := text_at(part, "path"))]


def _remembered(state: AcpState, call_id: str) -> list[str] | None:
    return state.paths.get(call_id, None if state.paths_evicted else [])


def on_update(state: AcpState, kind: str, call: Json) -> None:
    call_id = text_at(call, "toolCallId")
    if call.get("status") in ("completed", "failed"):
        state.paths.pop(call_id, None)
        return
    paths = state.paths.get(call_id, []) if kind == "tool_call" else _remembered(state, call_id)
    if paths is None:
        return
    paths = list(dict.fromkeys(paths + _named_in(call)))
    state.paths[call_id] = paths if len(orjson.dumps(paths)) <= MAX_BYTES_PER_CALL else None
    if len(state.paths) > MAX_CALLS and state.paths.pop(next(iter(state.paths))) != []:
        state.paths_evicted = True


def with_all_paths(state: AcpState, call: Json) -> Json:
    """Returns a permission request's call with every path that its updates have named."""
    paths = _remembered(state, call["toolCallId"])
    if paths is None:  # No narrow policy allows `other`.
        return call | {"kind": "other"} if call.get("kind") in EDITS else call
    named = set(_named_in(call))
    missing = [{"path": path} for path in paths if path not in named]
    return call | {"locations": call.get("locations", []) + missing} if missing else call
