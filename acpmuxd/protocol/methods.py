"""The method table, which dispatch, authorization and the schema all read."""

from dataclasses import dataclass

from acpmuxd.core.access.authorization import Right
from acpmuxd.protocol import requests
from acpmuxd.protocol.base import Model


@dataclass(frozen=True, slots=True)
class Method:
    params: type[Model]
    result: str
    """The name of a model in `results`, a module that only the schema has to import."""
    right: Right
    doc: str


METHODS = {
    "initialize": Method(
        requests.Initialize,
        "Initialized",
        Right.GREET,
        "Identify the caller. Optional for the person.",
    ),
    "session/new": Method(
        requests.NewSession, "Created", Right.CREATE, "Make a chat and begin to start its agent."
    ),
    "session/load": Method(
        requests.AcpInChat,
        "Opened",
        Right.READ,
        "Replay a chat and follow it; reopen it if closed.",
    ),
    "session/resume": Method(
        requests.ResumeSession,
        "Opened",
        Right.READ,
        "Follow a chat from a seq; or from now, and reopen it if closed.",
    ),
    "session/list": Method(
        requests.ListSessions, "AcpSessions", Right.LIST, "List chats, as ACP does."
    ),
    "session/prompt": Method(
        requests.Prompt,
        "Answered",
        Right.PROMPT,
        "Send a prompt. `_acpmux/prompt_accepted` comes first, then its turn's updates.",
    ),
    "session/cancel": Method(
        requests.Cancel, "Cancelled", Right.CANCEL, "End the running turn. Also a notification."
    ),
    "session/close": Method(
        requests.AcpInChat,
        "Empty",
        Right.CHILD,
        "Close a chat. A client that has loaded or resumed it only stops following it.",
    ),
    "session/delete": Method(
        requests.AcpInChat, "Empty", Right.CHILD, "Purge a chat and its tasks."
    ),
    "session/set_mode": Method(
        requests.SetMode, "Empty", Right.POLICY, "Set the policy or the agent's mode."
    ),
    "session/set_config_option": Method(
        requests.SetConfigOption, "ConfigOptions", Right.POLICY, "Set the model, mode or policy."
    ),
    "$/cancel_request": Method(
        requests.CancelRequest, "Empty", Right.GREET, "Stop waiting for a request. A notification."
    ),
    "_acpmux/narrow": Method(
        requests.Narrow, "Empty", Right.GREET, "Limit this connection to an origin's rights."
    ),
    "_acpmux/status": Method(requests.Nothing, "Status", Right.READ, "Describe the hub."),
    "_acpmux/schema": Method(requests.Nothing, "Object", Right.READ, "This schema."),
    "_acpmux/reload": Method(
        requests.Nothing, "Status", Right.ADMINISTER, "Read the config again."
    ),
    "_acpmux/shutdown": Method(
        requests.Nothing, "Empty", Right.ADMINISTER, "Stop the hub. Agents and tasks run on."
    ),
    "_acpmux/backup": Method(
        requests.Backup,
        "BackedUp",
        Right.ADMINISTER,
        "Copy the database to a file on the hub's host.",
    ),
    "_acpmux/sessions": Method(requests.Sessions, "Sessions", Right.LIST, "List chats."),
    "_acpmux/info": Method(requests.Info, "Info", Right.READ, "One chat, with its queue."),
    "_acpmux/last": Method(requests.InChat, "Last", Right.READ, "The last prompted turn's reply."),
    "_acpmux/message": Method(
        requests.OnePrompt, "Message", Right.READ, "One prompt's state and full text."
    ),
    "_acpmux/pending": Method(requests.Nothing, "Pending", Right.READ, "What needs the person."),
    "_acpmux/events": Method(requests.Events, "Events", Right.READ, "A page of records."),
    "_acpmux/transcript": Method(
        requests.Events,
        "Events",
        Right.READ,
        "As `events`, with only the start of long values in tool calls, thoughts, plans and "
        "`queued` records. Its newest page marks the chat read.",
    ),
    "_acpmux/attach": Method(
        requests.Attach,
        "Attached",
        Right.READ,
        "A page of records; every later one follows as `_acpmux/event`, with no gap or repeat.",
    ),
    "_acpmux/detach": Method(requests.View, "Empty", Right.READ, "Undo `attach`."),
    "_acpmux/view": Method(
        requests.View,
        "Empty",
        Right.READ,
        "Say whether the person sees a chat; seeing clears `unread`.",
    ),
    "_acpmux/watch": Method(
        requests.Watch,
        "Watched",
        Right.READ,
        "List chats; every later change follows as `_acpmux/session_changed`.",
    ),
    "_acpmux/wait": Method(
        requests.Wait,
        "Waited",
        Right.READ,
        "Wait until a chat is idle, closed or needs the person.",
    ),
    "_acpmux/start": Method(
        requests.Start, "Summary", Right.CHILD, "Reopen a closed chat, and start its agent."
    ),
    "_acpmux/kill": Method(requests.Kill, "Empty", Right.CHILD, "Close or purge a chat."),
    "_acpmux/rename": Method(requests.Rename, "Summary", Right.ADMINISTER, "Rename a chat."),
    "_acpmux/set_parent": Method(
        requests.SetParent, "Summary", Right.ADMINISTER, "Put a chat under a lead, or under none."
    ),
    "_acpmux/set_brief": Method(
        requests.SetBrief, "Summary", Right.ADMINISTER, "Set a tree's standing instructions."
    ),
    "_acpmux/set_policy": Method(requests.SetPolicy, "Summary", Right.POLICY, "Set the policy."),
    "_acpmux/set_trust": Method(
        requests.SetTrust, "Summary", Right.DECIDE, "Trust the chat's folder, or take that back."
    ),
    "_acpmux/set_turn_cap": Method(
        requests.SetTurnCap, "Summary", Right.DECIDE, "Set the turn cap."
    ),
    "_acpmux/set_budget": Method(
        requests.SetBudget, "BudgetSet", Right.LIMIT, "Bound what a chat's tree may spend."
    ),
    "_acpmux/pause": Method(
        requests.Pause, "Paused", Right.LIMIT, "Let no turn, child or task start."
    ),
    "_acpmux/resume": Method(
        requests.Resume,
        "Resumed",
        Right.LIMIT,
        "End a pause, free loops and held messages, and probe an outage.",
    ),
    "_acpmux/usage": Method(
        requests.GetUsage, "Ledger", Right.READ, "Tokens, cost and turns, and the budgets."
    ),
    "_acpmux/permission_respond": Method(
        requests.PermissionRespond,
        "Decided",
        Right.DECIDE,
        "Answer a permission request or question.",
    ),
    "_acpmux/gate": Method(
        requests.Gate, "Empty", Right.ASK, "Answers once the calling agent may run this command."
    ),
    "_acpmux/queue_remove": Method(requests.OnePrompt, "Info", Right.INBOX, "Withdraw a prompt."),
    "_acpmux/queue_edit": Method(
        requests.QueueEdit, "Info", Right.INBOX, "Rewrite, move, steer or free a waiting prompt."
    ),
    "_acpmux/inbox_digest": Method(
        requests.InboxDigest,
        "Digest",
        Right.DRAIN,
        "Replace the waiting agent messages with one digest.",
    ),
    "_acpmux/bg/start": Method(requests.StartTask, "Task", Right.TASKS, "Start a background task."),
    "_acpmux/bg/list": Method(requests.ListTasks, "Tasks", Right.READ, "List tasks."),
    "_acpmux/bg/output": Method(requests.TaskOutput, "Output", Right.READ, "Read a task's output."),
    "_acpmux/bg/wait": Method(requests.WaitTask, "Task", Right.READ, "Wait for a task's end."),
    "_acpmux/bg/stop": Method(
        requests.OneTask, "Task", Right.TASKS, "Stop a task; answers at its end."
    ),
    "_acpmux/mcp": Method(
        requests.Mcp, "Object", Right.READ, "One MCP request; a tool has the rights of its method."
    ),
}

NOTIFICATIONS = {
    "session/update": "SessionUpdate",
    "_acpmux/event": "Record",
    "_acpmux/session_changed": "SessionChanged",
    "_acpmux/prompt_accepted": "PromptAccepted",
    "_acpmux/warning": "PromptWarning",
}
