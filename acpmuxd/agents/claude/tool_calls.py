"""Claude Code's tool calls and their results, as ACP shows them."""

import os.path

from acpmuxd.agents.content import TITLE_CHARACTERS, tool_text
from acpmuxd.common.json_access import object_at, objects_at, text_at
from acpmuxd.common.text import one_line
from acpmuxd.common.types import Json

# Policies go by the kind, so a tool that is not known here is `other`, which no narrow one allows.
_KINDS_AND_SUBJECTS = {
    "Bash": ("execute", "command"),
    "Monitor": ("execute", "command"),
    "PowerShell": ("execute", "command"),
    "Read": ("read", "file_path"),
    "Glob": ("search", "pattern"),
    "Grep": ("search", "pattern"),
    "Edit": ("edit", "file_path"),
    "Write": ("edit", "file_path"),
    "NotebookEdit": ("edit", "notebook_path"),
    "WebFetch": ("fetch", "url"),
    "WebSearch": ("fetch", "query"),
    "Skill": ("other", "skill"),
    "EnterPlanMode": ("switch_mode", ""),
    "ExitPlanMode": ("switch_mode", ""),
}


def plain_call(call_id: str, name: str, arguments: Json, cwd: str = "") -> Json:
    """Titled with what the call does, whatever the model says of it: the person decides by this.

    `cwd` is where Claude Code's shell is, from which a search starts.
    """
    kind, subject_key = _KINDS_AND_SUBJECTS.get(name, ("other", ""))
    subject = text_at(arguments, subject_key) if subject_key else ""
    title = subject if name == "Bash" and subject else f"{name} {subject}".strip()
    call: Json = {"toolCallId": call_id, "name": name, "kind": kind, "title": title}
    call["rawInput"] = arguments
    if subject and subject_key.endswith("_path"):
        call["locations"] = [{"path": subject}]
    elif kind == "search":
        path = text_at(arguments, "path")
        call["locations"] = [{"path": path if path[:1] == "~" else os.path.join(cwd, path) or "."}]
    if name in ("Edit", "Write"):
        old = text_at(arguments, "old_string") or None
        new = text_at(arguments, "new_string" if name == "Edit" else "content")
        call["content"] = [{"type": "diff", "path": subject, "oldText": old, "newText": new}]
    elif name == "ExitPlanMode" and (plan := text_at(arguments, "plan")):
        call["content"] = [tool_text(plan)]
    return call


def started_call(call_id: str, name: str, arguments: Json) -> Json:
    call = plain_call(call_id, name, arguments)
    described = one_line(text_at(arguments, "description"), TITLE_CHARACTERS)
    title = described or one_line(call["title"], TITLE_CHARACTERS)
    return call | {"title": title, "status": "pending"}


def ended_call(result: Json, details: object) -> Json:
    """`result` is a `tool_result` block, and `details` its frame's `tool_use_result`."""
    failed = bool(result.get("is_error"))
    call: Json = {"toolCallId": text_at(result, "tool_use_id")}
    call["status"] = "failed" if failed else "completed"
    text = text_at(result, "content") or "\n".join(
        text_at(block, "text") or f"[{text_at(block, 'type')}]"
        for block in objects_at(result, "content")
    )
    if structured := object_at(details, "structuredContent"):
        call["rawOutput"] = structured
    # New content replaces the old, and an edit's diff says more than "the file has been updated".
    if text and (failed or "structuredPatch" not in object_at(details)):
        call["content"] = [tool_text(text)]
    return call
