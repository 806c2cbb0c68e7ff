"""Passes Claude Code's permission requests and questions to the hub, and the answers back."""

import hashlib

import orjson

from acpmuxd.agents.claude.access.background_shells import as_task, background_command
from acpmuxd.agents.claude.access.gate import rule_for
from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import HookInput, Request, Rule, ToolInput
from acpmuxd.agents.claude.tool_calls import plain_call
from acpmuxd.common.types import Json
from acpmuxd.core.agent.commands import AnswerPermission
from acpmuxd.core.agent.events import PermissionAsked, PermissionWithdrawn

ASK = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
_MAX_ALLOWED_SKILLS = 20
_MAX_ALLOWED_CALLS = 100


def _option(kind: str, name: str) -> Json:
    return {"optionId": kind, "kind": kind, "name": name}


def _questions(arguments: Json) -> list[Json]:
    return [each.model_dump(by_alias=True) for each in ToolInput.parse(arguments).questions]


def _suggested_rules(request: Request) -> list[Json]:
    """Returns the rules for "always allow". Other suggestions change the mode or open folders."""
    if request.suppress_always_allow_rule or request.requires_user_interaction:
        return []
    if request.decision_reason_type == "hook":  # Then Claude Code suggests nothing.
        rule = rule_for(request.tool_name, request.input)
        return [rule] if rule else []
    return [
        rule
        for suggestion in request.permission_suggestions
        if (suggestion.type, suggestion.behavior) == ("addRules", "allow")
        for rule in suggestion.rules
    ]


def _rule_text(rule: Rule) -> str:
    return f"{rule.tool_name}({rule.content})" if rule.content else rule.tool_name


def _fingerprint(request: Request) -> str:
    """Identifies a call with its arguments, which a hook of the settings may rewrite."""
    call = [request.tool_use_id, request.tool_name, request.input]
    return hashlib.sha256(orjson.dumps(call, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def on_request(claude: ClaudeConnection, request_id: str, request: Request) -> None:
    if request_id in claude.state.permissions:
        return
    allowed = claude.state.allowed_calls.pop(_fingerprint(request), None)
    if claude.state.turn and claude.state.turn.interrupted and not request.by_subagent:
        claude.reply(request_id, {"behavior": "deny", "message": "The turn was cancelled."})
    elif allowed:
        claude.reply(request_id, allowed)
    else:
        _ask(claude, request_id, request, {})


def on_tool_hook(claude: ClaudeConnection, request_id: str, hook: HookInput) -> None:
    """Puts a call to the policy while its hook waits.

    If the call is allowed, Claude Code still checks its deny rules and sends its own request.
    """
    request = Request(
        tool_use_id=hook.tool_use_id,
        tool_name=hook.tool_name,
        input=hook.tool_input,
        decision_reason_type="hook",
    )
    _ask(claude, request_id, request, {"hook": ASK, "call": _fingerprint(request)})


def _ask(claude: ClaudeConnection, request_id: str, request: Request, needed: Json) -> None:
    """Opens a request. `needed` gains what the answer will need, and is saved until then."""
    name, arguments = request.tool_name, request.input
    command = background_command(name, arguments)
    questions = _questions(arguments) if name == "AskUserQuestion" else []
    options = [_option("allow_once", "Answer" if questions else "Allow")]
    if command:
        needed["shell"] = arguments
    elif questions:
        needed["questions"] = arguments
    elif name == "Skill" and claude.setup.asks_every_command:
        needed["skill"] = request.tool_use_id
    elif rules := _suggested_rules(request):
        needed["rules"] = rules
        covered = ", ".join(_rule_text(Rule.parse(rule)) for rule in rules)
        options.append(_option("allow_always", f"Always allow {covered}"))
    options.append(_option("reject_once", "Skip" if questions else "Deny"))
    claude.state.permissions[request_id] = needed
    call = plain_call(request.tool_use_id, name, arguments, claude.state.cwd)
    if target := request.blocked_path:  # Such as where a symbolic link leads.
        call.setdefault("locations", []).append({"path": target})
    claude.events.append(PermissionAsked(request_id, call, options, questions, command))


def on_skill_hook(claude: ClaudeConnection, request_id: str, hook: HookInput) -> None:
    """Puts a skill's command to the policy while its hook waits."""
    claude.state.permissions[request_id] = {"hook": {}}
    name, arguments = hook.tool_name, hook.tool_input
    call = plain_call(hook.tool_use_id, name, arguments, claude.state.cwd)
    options = [_option("allow_once", "Allow"), _option("reject_once", "Deny")]
    claude.events.append(PermissionAsked(request_id, call, options))


def answer(claude: ClaudeConnection, command: AnswerPermission) -> None:
    state = claude.state
    needed = state.permissions.pop(command.key, None)
    if needed is None:
        return
    if command.option_id not in ("allow_once", "allow_always"):
        why = command.message or "Permission was not given."
        blocked, denied = {"decision": "block", "reason": why}, {"behavior": "deny", "message": why}
        claude.reply(command.key, blocked if "hook" in needed else denied)
        return
    reply = _allow(claude, needed, command)
    if "call" in needed:
        newest = list(state.allowed_calls.items())[-_MAX_ALLOWED_CALLS:]
        state.allowed_calls = dict(newest) | {needed["call"]: reply}
    claude.reply(command.key, needed.get("hook", reply))


def _allow(claude: ClaudeConnection, needed: Json, command: AnswerPermission) -> Json:
    """Notes what the consent covers, and returns the reply to Claude Code's request."""
    state = claude.state
    reply: Json = {"behavior": "allow"}
    if "skill" in needed:
        state.allowed_skills = [*state.allowed_skills[-_MAX_ALLOWED_SKILLS:], needed["skill"]]
    elif "shell" in needed and command.grant:
        reply["updatedInput"] = as_task(claude, needed["shell"], command.grant)
    elif "questions" in needed:
        reply["updatedInput"] = needed["questions"] | {"answers": command.answers}
    elif "rules" in needed and command.option_id == "allow_always":
        # For this process only: the person's settings files are not ours to write.
        rules = {"type": "addRules", "behavior": "allow", "rules": needed["rules"]}
        reply["updatedPermissions"] = [rules | {"destination": "session"}]
        state.always_allowed += needed["rules"]
    return reply


def on_request_cancelled(claude: ClaudeConnection, key: str) -> None:
    if claude.state.permissions.pop(key, None) is not None:
        claude.events.append(PermissionWithdrawn(key))
