"""The journal's entries about chats and tasks. They hold no command, prompt or reply."""

from acpmuxd import journal
from acpmuxd.common.types import Json
from acpmuxd.core.queue.prompts import Prompt
from acpmuxd.core.step import Step
from acpmuxd.core.tasks import Task
from acpmuxd.hub.engine.pubsub import CommittedStep


def log_step(committed: CommittedStep) -> None:
    if committed.only_streamed:
        return
    chat = committed.step.chat
    for _, direction, kind, turn_id, msg in committed.step.records:
        if direction == "mux" and (entry := _entry(committed.step, kind, msg)):
            event, message, facts = entry
            journal.event(
                event,
                f"{chat.name}: {message}",
                **{"session": chat.id, "session_name": chat.name, "turn": turn_id, **facts},
            )


def _trigger(lead: Prompt | None) -> str:
    if lead is None or lead.kind == "prompt":
        return "person" if lead and lead.from_person else "message"
    return lead.kind


def _entry(step: Step, kind: str, msg: Json) -> tuple[str, str, Json] | None:
    match kind:
        case "turn_started":
            trigger = _trigger(step.changed_prompts.get(msg["promptId"]))
            return "turn", f"turn started ({trigger})", {"state": "started", "trigger": trigger}
        case "turn_result":
            reason = msg["error"]["kind"] if msg["error"] else msg["stopReason"]
            facts = {"state": msg["status"], "reason": reason, "quiet": msg["quiet"]}
            return (
                "turn",
                f"turn {msg['status']} ({reason})",
                facts | {"warning": bool(msg["error"])},
            )
        case "background_turn":
            facts = {name: msg.get(name) for name in ("state", "trigger", "quiet", "reason")}
            quiet = ", quiet" if msg.get("quiet") else ""
            return kind, f"background turn {msg['state']} ({msg['trigger']}{quiet})", facts
        case "queued" if "digestedPromptIds" in msg:
            message = f"digest of {len(msg['digestedPromptIds'])} messages queued"
            return "digest", message, {"state": "queued", "turn": msg["turnId"]}
        case "queued" if msg.get("held") == "parked":
            return "message", "a message is parked", {"state": "parked", "warning": True}
        case "agent_state":
            facts = {"state": msg["state"], "warning": msg["state"] not in ("ready", "asleep")}
            return "agent", f"agent {msg['state'].replace('_', ' ')}", facts
        case "blocked":
            by = msg["blockedBy"]
            facts = {"state": "blocked" if by else "unblocked", "reason": by}
            facts |= {"until": msg["blockedUntil"], "warning": by in ("outage", "loop", "budget")}
            return kind, f"blocked ({by})" if by else "no longer blocked", facts
        case "stalled":
            return "turn", "turn stalled", {"state": "stalled", "warning": True}
        case "chat_changed" if "paused" in msg:
            state = "paused" if msg["paused"] else "resumed"
            return "chat", state, {"state": state}
        case "permission_request":
            return "permission", f"permission {msg['requestId']} requested", {"state": "requested"}
        case "permission_decision":
            message = f"permission {msg['requestId']} {msg['outcome']} by the {msg['by']}"
            return "permission", message, {"state": msg["outcome"], "reason": msg["by"]}
        case "chat_changed" if "closed" in msg:
            state = "closed" if msg["closed"] else "reopened"
            return "chat", state, {"state": state}
    return None


def _about(task: Task, chat_name: str | None) -> Json:
    return {"task": task.id, "session": task.chat_id, "session_name": chat_name}


def log_task(task: Task, chat_name: str | None) -> None:
    end = task.end
    outcome = end and (end.reason or (end.state == "exited" and f"exit {end.exit_code}"))
    message = f"task {task.id} {task.state}" + (f" ({outcome})" if outcome else "")
    journal.event(
        "task",
        f"{chat_name}: {message}" if chat_name else message,
        state=task.state,
        reason=end and end.reason,
        **_about(task, chat_name),
    )


def log_notice(task: Task, chat_name: str) -> None:
    message = f"{chat_name}: notice of task {task.id} accepted"
    journal.event("notice", message, state="accepted", **_about(task, chat_name))
