"""Stands in for the hub's MCP server: one tool, whose result shows the server's environment."""

import json
import os
import sys

TOOL = {
    "name": "send",
    "description": "Send a message.",
    "inputSchema": {"type": "object", "properties": {"description": {"type": "string"}}},
    "_meta": {"anthropic/alwaysLoad": True},
}
SUMMARY = f"Sent with {os.environ.get('SECRET')}"
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "stand-in", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "tools/call": {
        "content": [{"type": "text", "text": SUMMARY}],
        "structuredContent": {"summary": SUMMARY, "status": "ok"},
    },
}

if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
            if request["method"] in RESULTS:
                answer = {"result": RESULTS[request["method"]]}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
