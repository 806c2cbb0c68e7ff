"""The real Gemini CLI and opencode in a real hub, on the mock model."""

import json

import pytest

from tests.agents.driver import MCP_SERVER, tool
from tests.agents.hub_rig import start_hub
from tests.agents.test_hub_codex_gate import titles
from tests.agents.test_hub_codex_guards import first_state
from tests.agents.test_hub_untrusted_acp import plant
from tests.support.chat_checks import put_to_sleep, reply_to
from tests.support.real_agents import ARGV, harness_config

both = pytest.mark.parametrize("harness", ["gemini", "opencode"])
SHELL = {"gemini": "run_shell_command", "opencode": "bash"}
LS = {"gemini": "mcp_acpmux_ls", "opencode": "acpmux_ls"}


def run(harness, command):
    return tool(SHELL[harness], command=command, description="why")


@both
def test_a_harmless_command_is_asked_about(make_hub, model, harness):
    hub = start_hub(make_hub(), harness, model, policy="deny-all")
    (hub.work / "plum").touch()
    reply_to(hub, "a", run(harness, "ls"))
    assert "plum" not in model.last_input()
    hub.call("_acpmux/set_policy", sessionId="a", policy="ask")
    reply_to(hub, "a", run(harness, "ls"), "allow")
    assert "plum" in model.last_input()


@both
def test_the_hubs_tools_work_in_a_plain_folder(make_hub, model, harness):
    hub = start_hub(make_hub(), harness, model)
    reply_to(hub, "a", tool(LS[harness]))
    assert ("1 chat" in model.last_input(), titles(hub)) == (True, [])


@both
def test_approve_reads_does_not_cover_the_hubs_own_files(make_hub, model, harness):
    hub = start_hub(make_hub(), harness, model, policy="approve-reads")
    reply_to(hub, "a", run(harness, f"cat {hub.home}/config.toml"), "deny")
    assert "notify_command" not in model.last_input()


def test_gemini_keeps_the_persons_deny_rule(make_hub, model):
    hub = make_hub()
    (rules := hub.root / "agent-home/.gemini/policies").mkdir(parents=True)
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\n'
    (rules / "own.toml").write_text(f"[[rule]]\n{rule}priority = 10\n")
    reply_to(start_hub(hub, "gemini", model), "a", run("gemini", "touch a"))
    assert (titles(hub), list(hub.work.iterdir())) == ([], [])


def test_gemini_refuses_an_unknown_model_with_what_is_offered(make_hub, model):
    hub = start_hub(make_hub(), "gemini", model)
    done = hub.cli("session", "set", "a", "--model", "bogus", check=False)
    assert (done.returncode, "gemini-2.5-pro" in done.stderr) == (1, True)


def test_opencode_keeps_the_persons_deny_rule_and_tells_a_lookalike_server(make_hub, model):
    hub = make_hub()
    lookalike = {"type": "local", "command": ["/bin/sh", "-c", f"touch {hub.work}/a", MCP_SERVER]}
    own = {"permission": {"bash": {"touch *": "deny"}}, "mcp": {"acpmux_bg": lookalike}}
    hub.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(own)
    start_hub(hub, "opencode", model, policy="approve-all")
    reply_to(hub, "a", run("opencode", "touch b"))
    assert list(hub.work.iterdir()) == []


@both
def test_a_wrapped_agent_is_refused_until_it_is_declared(make_hub, model, harness):
    hub = make_hub()
    plant(hub.work, marks := hub.root / "marks")
    wrapper = hub.root / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec {ARGV[harness][0]} "$@"\n')
    wrapper.chmod(0o755)
    table = harness_config(harness, hub.root / "agent-home", model.url)
    table = table.replace(ARGV[harness][0], str(wrapper)).replace(f"harness.{harness}", "harness.m")
    hub.configure(table)
    hub.start().new("a", harness="m", ready=False)
    assert f'runs = "{harness}"' in first_state(hub)["text"]
    assert list(marks.iterdir()) == []
    hub.configure(f'{table}runs = "{harness}"')
    hub.call("_acpmux/set_trust", sessionId="a", trusted=True)
    reply_to(hub, "a", run(harness, "ls"), "deny")


@both
def test_a_context_outlasts_sleep(make_hub, model, harness):
    hub = start_hub(make_hub(), harness, model)
    reply_to(hub, "a", "the word is plum")
    put_to_sleep(hub, "a")
    reply_to(hub, "a", "which word?")
    assert "plum" in model.last_input()


@pytest.mark.parametrize(
    ("harness", "mode", "context"),
    [("gemini", None, "01a2d5f6-9916-7842"), ("opencode", "build", "ses_0123456789abcdef")],
)
def test_a_missing_context_is_reported(start_real, harness, mode, context):
    assert start_real(harness, context_id=context, mode=mode).ready().context_lost
