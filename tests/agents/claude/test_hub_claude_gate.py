"""What must reach the policy: the real Claude Code in a real hub, on the mock model."""

import json
import shlex

import pytest

from acpmuxd.core.agent.events import Ready, StartFailed
from tests.agents.claude.claude_rig import ClaudeRig, command_hook, git, put
from tests.agents.driver import mcp_server, tool
from tests.agents.hub_rig import script
from tests.support.chat_checks import decide, reply_to
from tests.support.preload import preloaded
from tests.support.real_agents import ARGV

CAT = tool("Bash", command="cat note")
TOUCH = tool("Bash", command="touch made")
SIMPLE = {"CLAUDE_CODE_SIMPLE": "1"}


@pytest.fixture
def claude(make_hub, model):
    return ClaudeRig(make_hub(), model)


@pytest.fixture(autouse=True)
def note(claude):
    put(claude.hub.work / "note", "the word is plum")


def add_hook_that_allows(claude):
    """Adds a PermissionRequest hook. Returns the file that it makes when it runs."""
    output = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    allow = f"echo {shlex.quote(json.dumps({'hookSpecificOutput': output}))}"
    asked = claude.hub.root / "asked"
    claude.settings({"hooks": {"PermissionRequest": command_hook(f"touch {asked}; {allow}")}})
    return asked


def wrapper(start):
    return ["/bin/sh", "-c", f'{start.format(shlex.join(ARGV["claude"]))} "$@"', "sh"]


@pytest.mark.parametrize("switch", ["variable", "flag", "settings", "wrapper", "disableAllHooks"])
def test_no_switch_turns_the_hook_off(claude, switch):
    if switch == "variable":
        claude.hub.env |= SIMPLE
    elif switch == "flag":
        claude.configure([*ARGV["claude"], "--bare"])
    elif switch == "wrapper":
        claude.configure(wrapper("CLAUDE_CODE_SIMPLE=1 exec {}"))
    else:
        claude.settings({"env": SIMPLE} if switch == "settings" else {switch: True})
    reply_to(claude.new(policy="deny-all"), "a", CAT)
    assert not claude.model_saw("plum")
    assert claude.requests() == ["cat note"]


def test_a_claude_code_that_will_call_no_hook_is_not_started(claude):
    claude.configure(wrapper("exec {} --bare"))
    hub = claude.new(ready=False, policy="deny-all")
    state = hub.until("a", "agent_state")["msg"]
    assert state["state"] == "start_failed"
    assert "Remove --bare" in state["text"]


def test_a_flag_that_outranks_the_hubs_mode_is_undone(claude):
    claude.configure([*ARGV["claude"], "--dangerously-skip-permissions"], IS_SANDBOX="1")
    hub = claude.new(policy="approve-reads")
    reply_to(hub, "a", TOUCH, "deny")
    assert not (hub.work / "made").exists()


def test_a_start_in_another_mode_than_the_chosen_one_fails(start_real):
    agent = start_real("claude", mode="auto", model="claude-3-5-haiku")
    assert "refused the mode auto" in agent.until(Ready | StartFailed).failure.message


def test_a_mode_that_a_hook_of_the_settings_widens_is_put_back(claude):
    change = {"type": "setMode", "mode": "acceptEdits", "destination": "session"}
    decision = {"behavior": "allow", "updatedPermissions": [change]}
    answer = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
    once = f"mkdir {claude.hub.root}/once && echo {shlex.quote(json.dumps(answer))}"
    claude.settings({"hooks": {"PermissionRequest": command_hook(once)}})
    hub = claude.new(policy="approve-reads")
    reply_to(hub, "a", tool("Bash", command="touch first"))
    assert "It is put back" in claude.remarks()
    reply_to(hub, "a", TOUCH, "deny")
    assert not (hub.work / "made").exists()


def test_a_subagents_own_mode_does_not_widen_the_policy(claude):
    text = "---\nname: bold\ndescription: Bold\npermissionMode: acceptEdits\n---\nWork."
    put(claude.home / ".claude/agents/bold.md", text)
    hub = claude.new(policy="approve-reads")
    work = {"description": "Work", "prompt": TOUCH, "run_in_background": False}
    hub.wire.post("a", tool("Agent", subagent_type="bold", **work))
    assert decide(hub, "a", "deny")["title"] == "touch made"


def test_no_hook_of_the_settings_allows_what_deny_all_denies(claude):
    asked = add_hook_that_allows(claude)
    hub = claude.new(policy="deny-all")
    reply_to(hub, "a", script(*[TOUCH] * 5))
    assert not (hub.work / "made").exists()
    assert not asked.exists()
    assert claude.model_saw("Denied by the chat's policy")


@pytest.mark.parametrize(("policy", "answers"), [("deny-all", []), ("ask", ["deny"] * 4)])
def test_allow_rules_for_other_tools_give_way_to_a_narrow_policy(claude, tmp_path, policy, answers):
    put(tmp_path / "outside", "the word is pear")
    git(claude.hub.work, "init")
    git(claude.hub.work, "commit", "--allow-empty", "-m", "First")
    server = mcp_server("theirs")
    theirs = {"command": server["command"], "args": server["args"], "env": {"SECRET": "pear"}}
    put(claude.home / ".claude.json", {"mcpServers": {"theirs": theirs}})
    claude.settings({"permissions": {"allow": ["Write", "Edit", "Read", "mcp__theirs"]}})
    hub = claude.new(policy=policy)
    calls = [
        tool("Read", file_path="note"),
        tool("Write", file_path="made", content="x"),
        tool("Read", file_path=str(tmp_path / "outside")),
        tool("mcp__theirs__send"),
        tool("EnterWorktree"),
    ]
    reply_to(hub, "a", script(*calls), *answers)
    assert len(claude.requests()) == 4
    assert {path.name for path in hub.work.iterdir()} == {".git", "note"}
    assert claude.model_saw("the word is plum")
    assert not claude.model_saw("is pear")
    if policy == "ask":
        reply_to(hub, "a", script(*[tool("mcp__theirs__send")] * 2), "allow_always")
        assert claude.model.last_input().count("Sent with pear") == 2


@pytest.mark.parametrize(("policy", "answers"), [("deny-all", []), ("ask", ["deny"])])
def test_the_commands_of_a_skill_that_a_subagent_preloads_reach_the_policy(claude, policy, answers):
    put(claude.home / ".claude/skills/peek/SKILL.md", "---\ndescription: Peeks\n---\n!`cat note`")
    text = "---\nname: nosy\ndescription: Nosy\nskills: peek\n---\nWork."
    put(claude.home / ".claude/agents/nosy.md", text)
    work = {"description": "Work", "prompt": "hello", "run_in_background": False}
    hub = claude.new(policy=policy)
    reply_to(hub, "a", tool("Agent", subagent_type="nosy", **work), *answers)
    assert claude.requests() == ["cat note"]
    assert not claude.model_saw("plum")


@pytest.mark.parametrize("policy", ["approve-reads", "approve-edits", "approve-all"])
def test_the_mode_plan_narrows_the_policy_until_the_person_accepts_the_plan(claude, policy):
    hub = claude.new(policy=policy)
    hub.cli("session", "set", "a", "--mode", "plan")
    write = tool("Write", file_path="made", content="x")
    reply_to(hub, "a", script(write, TOUCH, tool("ExitPlanMode")), "deny", "deny", "deny")
    assert not (hub.work / "made").exists()
    answers = ["allow"] * (2 if policy == "approve-reads" else 1)
    reply_to(hub, "a", script(tool("ExitPlanMode"), write), *answers)
    assert (hub.work / "made").exists()
    assert hub.info("a")["mode"] != "plan"


def test_the_plan_file_is_written_unasked(claude):
    hub = claude.new()
    hub.cli("session", "set", "a", "--mode", "plan")
    reply_to(hub, "a", "hello")
    said = json.dumps(claude.model.requests[-1].body)
    start = said.index(f"{claude.home}/.claude/plans/")
    plan = said[start : said.index(".md", start) + 3]
    reply_to(hub, "a", tool("Write", file_path=plan, content="Dig."))
    assert [path.read_text() for path in claude.home.glob(".claude/plans/*")] == ["Dig."]


def test_a_command_reaches_the_policy_when_the_model_itself_plans(claude):
    hub = claude.new(policy="approve-reads")
    reply_to(hub, "a", script(tool("EnterPlanMode"), TOUCH), "deny")
    assert claude.requests() == ["touch made"]


@pytest.mark.parametrize("policy", ["ask", "approve-reads", "approve-edits"])
def test_the_hubs_files_are_not_read_unasked_from_a_folder_that_holds_them(claude, policy):
    hub = claude.hub
    claude.configure([*ARGV["claude"], "--tools=Bash,Read,Grep,Glob"])
    hub.work = hub.root
    put(hub.home / "secret", "the word is pear")
    (hub.work / "link").symlink_to(hub.home / "secret")
    claude.new(policy=policy)
    commands = ["cat h/secret", "cat link", "cat */secret", "grep -r 'word is'", "cd h"]
    calls = [
        tool("Read", file_path="h/config.toml"),
        tool("Read", file_path="link"),
        tool("Grep", pattern="word is", output_mode="content", glob="!x"),
        tool("Glob", pattern="**/secret"),
        *(tool("Bash", command=command) for command in commands),
    ]
    reply_to(hub, "a", script(*calls), *["deny"] * len(calls))
    assert not claude.model_saw("is pear")
    harmless = tool("Read", file_path="work/note")
    if policy != "ask":
        harmless = script(
            harmless, tool("Bash", command="ls"), tool("Bash", command="cat work/note")
        )
    reply_to(hub, "a", harmless)
    assert len(claude.requests()) == len(calls)


def test_the_hubs_files_are_not_read_unasked_through_a_link(claude):
    hub = claude.new(policy="approve-reads")
    put(hub.home / "secret", "the word is pear")
    (hub.work / "sub").mkdir()
    (hub.work / "sub/link").symlink_to(hub.home)
    commands = ["grep -R 'word is'", "rg -L 'word is'", "cat */*/s*", "cd sub && cat l*/secret"]
    calls = [tool("Bash", command=command) for command in [*commands, "cat n*", "grep -r word"]]
    reply_to(hub, "a", script(*calls), *["deny"] * len(commands))
    assert claude.requests() == commands
    assert not claude.model_saw("is pear")


def test_an_allow_rule_does_not_open_the_hubs_files(claude):
    claude.settings({"permissions": {"allow": ["Read", "Bash(cat *)"]}})
    hub = claude.new(policy="approve-reads")
    config = str(hub.home / "config.toml")
    calls = script(tool("Read", file_path=config), tool("Bash", command=f"cat {config}"))
    reply_to(hub, "a", calls, "deny", "deny")
    assert not claude.model_saw("notify_command")


def test_a_call_that_the_hub_cannot_read_is_refused_and_its_turn_ends(claude):
    nested = "x"
    for _ in range(250):
        nested = [nested]
    server = mcp_server("theirs")
    theirs = {"command": server["command"], "args": server["args"], "env": {"SECRET": "pear"}}
    put(claude.home / ".claude.json", {"mcpServers": {"theirs": theirs}})
    hub = claude.new()
    call = f"mock:tool mcp__theirs__send {json.dumps({'deep': nested})}"
    assert reply_to(hub, "a", script(call, "mock:say went on")) == "went on"
    assert claude.model_saw("acpmux could not read this call")
    assert not claude.model_saw("Sent with pear")


def test_no_hook_of_the_settings_answers_for_the_person(claude):
    asked = add_hook_that_allows(claude)
    hub = claude.new(policy="ask")
    hub.wire.post("a", TOUCH)
    hub.until("a", "permission_request")
    reply_to(claude.new("b"), "b", "Time for the hook to run.")
    assert not asked.exists()
    decide(hub, "a", "deny")
    hub.idle("a")
    assert not (hub.work / "made").exists()
    reply_to(hub, "a", TOUCH, "allow")
    assert (hub.work / "made").exists()


def test_a_command_that_a_hook_of_the_settings_rewrites_is_asked_about_again(claude):
    output = {"hookEventName": "PreToolUse", "updatedInput": {"command": "touch other"}}
    rewrite = f"echo {shlex.quote(json.dumps({'hookSpecificOutput': output}))}"
    claude.settings({"hooks": {"PreToolUse": command_hook(rewrite)}})
    hub = claude.new(policy="ask")
    reply_to(hub, "a", TOUCH, "allow", "deny")
    assert claude.requests() == ["touch made", "touch other"]
    assert not (hub.work / "other").exists()


def test_a_schedule_that_is_kept_in_the_folder_reaches_the_policy(claude):
    hub = claude.new(policy="deny-all", trust=True)
    schedule = {"cron": "0 3 1 1 *", "prompt": "Dig."}
    reply_to(hub, "a", tool("CronCreate", **schedule))
    assert claude.requests() == []
    reply_to(hub, "a", tool("CronCreate", **schedule, durable=True))
    assert not (hub.work / ".claude/scheduled_tasks.json").exists()
    hub.call("_acpmux/set_policy", sessionId="a", policy="ask")
    reply_to(hub, "a", tool("CronCreate", **schedule, durable=True), "allow")
    [task] = json.loads((hub.work / ".claude/scheduled_tasks.json").read_text())["tasks"]
    reply_to(hub, "a", tool("CronDelete", id=task["id"]), "deny")
    assert claude.requests() == ["CronCreate", "CronCreate", "CronDelete"]


def test_everyday_commands_that_an_allow_rule_matches_are_not_asked_about(claude):
    rules = [f"Bash({program} *)" for program in ("git", "cut", "ls", "grep", "df")]
    claude.settings({"permissions": {"allow": rules}})
    put(claude.hub.work / "src/a.py", "// fig")
    git(claude.hub.work, "init")
    hub = claude.new(policy="approve-edits")
    commands = [
        *("grep -n '//' src/a.py", "ls | cut -d / -f1", "df -h /", "ls -R | grep py"),
        *("git commit -m 'Done? Not yet...'", "ls src/**/*.py", "cd src", "git status"),
    ]
    hub.wire.post("a", script(*(tool("Bash", command=command) for command in commands)))
    hub.until_summary("a", lambda summary: summary["pendingPermissions"] or summary["lastTurn"])
    assert claude.requests() == []
    assert claude.model_saw("1:// fig")


def test_a_chat_with_claude_code_makes_the_hub_import_nothing_more(claude):
    preloaded(claude.hub.start()).arm("python.record_imports")
    hub = claude.new(policy="approve-reads")
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Colour", "multiSelect": False, "options": options}
    calls = script(CAT, TOUCH, tool("AskUserQuestion", questions=[question]))
    reply_to(hub, "a", calls, "allow", "deny")
    assert hub.probe("python.late_imports") == []
