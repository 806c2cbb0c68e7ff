"""Converts Claude Code's tool calls and their results to ACP tool calls."""

import os.path

from acpmuxd.agents.claude.frames import Block, ToolDetails, ToolInput
from acpmuxd.agents.content import TITLE_CHARACTERS, tool_text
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
    """Returns an ACP tool call whose title says what it does, whatever the model says of it.

    The person decides by that title. A search starts from `cwd`, where Claude Code's shell is.
    """
    kind, subject_key = _KINDS_AND_SUBJECTS.get(name, ("other", ""))
    given = ToolInput.parse(arguments)
    subject = getattr(given, subject_key) if subject_key else ""
    title = subject if name == "Bash" and subject else f"{name} {subject}".strip()
    call: Json = {"toolCallId": call_id, "name": name, "kind": kind, "title": title}
    call["rawInput"] = arguments
    if subject and subject_key.endswith("_path"):
        call["locations"] = [{"path": subject}]
    elif kind == "search":
        path = given.path
        call["locations"] = [{"path": path if path[:1] == "~" else os.path.join(cwd, path) or "."}]
    if name in ("Edit", "Write"):
        old = given.old_string or None
        new = given.new_string if name == "Edit" else given.content
        call["content"] = [{"type": "diff", "path": subject, "oldText": old, "newText": new}]
    elif name == "ExitPlanMode" and (plan := given.plan):
        call["content"] = [tool_text(plan)]
    return call


def started_call(call_id: str, name: str, arguments: Json) -> Json:
    """Returns a call's row in the transcript, titled with the model's description if it has one."""
    call = plain_call(call_id, name, arguments)
    described = one_line(ToolInput.parse(arguments).description, TITLE_CHARACTERS)
    title = described or one_line(call["title"], TITLE_CHARACTERS)
    return call | {"title": title, "status": "pending"}


def ended_call(result: Block, details: ToolDetails) -> Json:
    """Returns the update of a call's row for its `tool_result` block."""
    failed = result.is_error
    call: Json = {"toolCallId": result.tool_use_id}
    call["status"] = "failed" if failed else "completed"
    text = result.content
    if not isinstance(text, str):
        text = "\n".join(part.text or f"[{part.type}]" for part in text)
    if structured := details.structured_content:
        call["rawOutput"] = structured
    # New content replaces the old, and an edit's diff says more than "the file has been updated".
    if text and (failed or not details.has_diff):
        call["content"] = [tool_text(text)]
    return call
