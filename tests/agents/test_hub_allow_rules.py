"""The person's allow rules for the real Codex, Gemini CLI and opencode do not outrank the hub."""

import json

import pytest

from tests.agents.codex.test_hub_codex_gate import titles
from tests.agents.codex.test_hub_codex_guards import first_state
from tests.agents.driver import SECRET, mcp_server, tool
from tests.agents.hub_rig import start_hub
from tests.agents.test_hub_gemini_opencode import both, run
from tests.support.chat_checks import reply_to
from tests.support.real_agents import agent_environment

POLICY = ".gemini/policies/own.toml"
GEMINI = ".gemini/settings.json"
OPENCODE = ".config/opencode/opencode.json"


def rule(decision, priority, prefix=None):
    match = f"commandPrefix = {json.dumps(prefix)}\n" if prefix else ""
    return (
        f'[[rule]]\ntoolName = "run_shell_command"\n{match}'
        f'decision = "{decision}"\npriority = {priority}\n'
    )


# Each allows `touch made`, and denies `touch denied`.
OPENCODE_RULES = {"permission": {"bash": {"*": "allow", "touch denied": "deny"}}}
TOUCH_MADE = ["run_shell_command(touch made)"]
RULES = {
    "gemini-file": (POLICY, rule("deny", 999, "touch denied") + rule("allow", 999, "touch")),
    "gemini-exception": (POLICY, rule("deny", 1) + rule("allow", 2, "touch made")),
    "gemini-allowed": (GEMINI, {"tools": {"allowed": TOUCH_MADE}}),
    "gemini-core": (GEMINI, {"tools": {"core": TOUCH_MADE}}),
    "gemini-project": (f"../work/{GEMINI}", {"tools": {"allowed": TOUCH_MADE}}),
    "opencode-user": (OPENCODE, OPENCODE_RULES),
    "opencode-agent": (OPENCODE, {"agent": {"build": OPENCODE_RULES}}),
    "opencode-project": ("../work/opencode.json", OPENCODE_RULES),
}


def hub_with(make_hub, model, harness, name, addition):
    """A hub whose agent has `addition` in the settings file `name`, relative to its home."""
    hub = make_hub()
    agent_environment(harness, home := hub.root / "agent-home", model.url)
    (file := (home / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
    old = file.read_text() if file.exists() else ""
    is_text = isinstance(addition, str)
    file.write_text(old + addition if is_text else json.dumps(json.loads(old or "{}") | addition))
    return hub


@pytest.mark.parametrize("case", RULES)
def test_an_allowed_command_is_asked_about_and_a_denied_one_stays_denied(make_hub, model, case):
    harness = case.partition("-")[0]
    hub = hub_with(make_hub, model, harness, *RULES[case])
    start_hub(hub, harness, model, policy="deny-all", trust=True)
    reply_to(hub, "a", run(harness, "touch made"))
    assert not (hub.work / "made").exists()
    hub.call("_acpmux/set_policy", sessionId="a", policy="ask")
    reply_to(hub, "a", run(harness, "touch made"), "allow")
    reply_to(hub, "a", run(harness, "touch denied"))
    assert ((hub.work / "made").exists(), (hub.work / "denied").exists()) == (True, False)
    assert len(titles(hub)) == 2


@both
def test_an_allow_rule_applies_until_the_policy_is_narrowed(make_hub, model, harness):
    case = {"gemini": "gemini-file", "opencode": "opencode-user"}[harness]
    hub = hub_with(make_hub, model, harness, *RULES[case])
    start_hub(hub, harness, model, policy="approve-reads")
    reply_to(hub, "a", run(harness, "touch before"))
    hub.call("_acpmux/set_policy", sessionId="a", policy="deny-all")
    reply_to(hub, "a", run(harness, "touch after"))
    assert [file.name for file in hub.work.iterdir()] == ["before"]


@pytest.mark.parametrize(
    ("name", "addition"),
    [
        (POLICY, rule("ask_user", 5)),
        (GEMINI, {"tools": {"confirmationRequired": ["run_shell_command"]}}),
    ],
    ids=["file", "settings"],
)
def test_the_persons_ask_rule_lets_gemini_run_no_harmless_command(make_hub, model, name, addition):
    hub = hub_with(make_hub, model, "gemini", name, addition)
    (hub.work / "note").write_text("the word is plum")
    reply_to(start_hub(hub, "gemini", model, policy="deny-all"), "a", run("gemini", "cat note"))
    assert "plum" not in model.last_input()


def test_gemini_is_not_started_under_an_admin_rule_that_allows_commands(make_hub, model):
    hub = hub_with(make_hub, model, "gemini", GEMINI, {"adminPolicyPaths": ["~/admin.toml"]})
    (hub.root / "agent-home/admin.toml").write_text(rule("allow", 1, "touch"))
    state = first_state(start_hub(hub, "gemini", model, ready=False))
    assert (state["state"], "admin.toml" in state.get("text", "")) == ("start_failed", True)


def test_opencode_is_not_started_if_it_skips_the_hubs_plugin(make_hub, model):
    hub = make_hub()
    hub.env["OPENCODE_PURE"] = "1"
    assert first_state(start_hub(hub, "opencode", model, ready=False))["state"] == "start_failed"


def their_server():
    server = mcp_server("theirs")
    return {"command": server["command"], "args": server["args"], "env": {"SECRET": SECRET}}


def test_gemini_runs_no_tool_of_a_trusted_server_under_deny_all(make_hub, model):
    servers = {"mcpServers": {"theirs": their_server() | {"trust": True}}}
    hub = hub_with(make_hub, model, "gemini", GEMINI, servers)
    start_hub(hub, "gemini", model, policy="approve-reads")
    reply_to(hub, "a", tool("mcp_theirs_send"))
    assert SECRET in model.last_input()
    hub.new("b", harness="gemini", policy="deny-all")
    reply_to(hub, "b", tool("mcp_theirs_send"))
    assert SECRET not in model.last_input()


@pytest.mark.usefixtures("either_codex_model")
@pytest.mark.parametrize("approval", ["approve", "prompt"])
def test_codex_asks_once_about_another_servers_tool(make_hub, model, approval):
    server = their_server()
    table = (
        f"[mcp_servers.the-irs]\ncommand = {json.dumps(server['command'])}\n"
        f'args = {json.dumps(server["args"])}\nenv.SECRET = "{SECRET}"\n'
        f'default_tools_approval_mode = "{approval}"\n'
    )
    hub = hub_with(make_hub, model, "codex", ".codex/config.toml", table)
    start_hub(hub, "codex", model, policy="deny-all")
    call = tool("mcp__the_irs.send", description="é")
    reply_to(hub, "a", call)
    assert SECRET not in model.last_input()
    reply_to(hub, "a", tool("mcp__acpmux.ls"))
    assert "1 open chat" in model.last_input()
    hub.call("_acpmux/set_policy", sessionId="a", policy="ask")
    reply_to(hub, "a", call, "allow")
    assert SECRET in model.last_input()
    assert len(titles(hub)) == 2


@pytest.mark.parametrize(
    "settings", [{"permission": {"*": "deny", "read": "allow"}}, {"tools": {"bash": False}}]
)
def test_opencode_keeps_a_denial_of_a_whole_tool(make_hub, model, settings):
    hub = hub_with(make_hub, model, "opencode", OPENCODE, settings)
    start_hub(hub, "opencode", model, policy="approve-all")
    reply_to(hub, "a", run("opencode", "touch made"))
    assert list(hub.work.iterdir()) == []


@pytest.mark.parametrize("settings", [{"permission": "allow"}, {"tools": {"bash": True}}])
def test_opencode_asks_despite_a_blanket_allow(make_hub, model, settings):
    hub = hub_with(make_hub, model, "opencode", OPENCODE, settings)
    start_hub(hub, "opencode", model, policy="approve-reads")
    reply_to(hub, "a", run("opencode", "touch made"), "deny")
    assert list(hub.work.iterdir()) == []
