"""The protocol's schema. `python -m acpmuxd.server.schema` prints docs/acpmux-schema.json."""

import json
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter

from acpmuxd.common.errors import ClientReason, Reason
from acpmuxd.common.types import Json
from acpmuxd.protocol import results
from acpmuxd.protocol.methods import METHODS, NOTIFICATIONS
from acpmuxd.protocol.records import RECORDS
from acpmuxd.server.mcp.server import list_tools


@cache
def build_schema() -> Json:
    shapes: dict[tuple[str, str], Any] = {("error", "data"): results.ErrorData}
    for name, method in METHODS.items():
        shapes[name, "params"] = method.params
        shapes[name, "result"] = getattr(results, method.result)
    shapes |= {(name, "params"): getattr(results, shape) for name, shape in NOTIFICATIONS.items()}
    shapes |= {(kind, "msg"): model for kind, model in RECORDS.items()}
    refs, definitions = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(shape)) for key, shape in shapes.items()]
    )

    def ref(name: str, part: str) -> object:
        return refs[(name, part), "validation"]

    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "acpmux",
        "methods": {
            name: {
                "description": method.doc,
                "params": ref(name, "params"),
                "result": ref(name, "result"),
            }
            for name, method in METHODS.items()
        },
        "notifications": {name: ref(name, "params") for name in NOTIFICATIONS},
        "records": {kind: ref(kind, "msg") for kind in RECORDS},
        "errorData": ref("error", "data"),
        "reasons": sorted(get_args(Reason) + get_args(ClientReason)),
        "mcpTools": list_tools(),
        **definitions,
    }


if __name__ == "__main__":
    print(json.dumps(build_schema(), indent=1))
