"""The real Codex asks about every command under the default policy, through its hook."""

import json
import shlex
import signal
from contextlib import suppress

import psutil
import pytest

from tests.agents.claude.claude_rig import git, put
from tests.agents.codex.test_acp_translator_codex import outside_the_sandbox
from tests.agents.driver import tool
from tests.agents.hub_rig import script, start_hub
from tests.support.chat_checks import asked, decide, put_to_sleep, reply_to
from tests.support.hub import CLIENT

pytestmark = pytest.mark.usefixtures("either_codex_model")

READ = tool("exec_command", cmd="cat note")


@pytest.fixture
def start(make_hub, model):
    def start(codex_config=None, **options):
        hub = make_hub()
        hub.env |= {"CODEX_CONFIG": codex_config} if codex_config else {}
        (hub.work / "note").write_text("the word is plum")
        return start_hub(hub, "codex", model, **options)

    return start


def titles(hub):
    return [record["msg"]["title"] for record in hub.records("a", "permission_request")]


def test_a_read_inside_the_sandbox_waits_for_the_person_and_a_denial_ends_no_turn(start, model):
    hub = start()
    hub.wire.post("a", script(READ, "mock:say went on"))
    decide(hub, "a", "deny", message="not on a Friday")
    assert hub.idle("a")["preview"] == "went on"
    assert "not on a Friday" in model.last_input()
    assert "plum" not in model.last_input()
    reply_to(hub, "a", READ, "allow")
    assert "plum" in model.last_input()
    assert titles(hub) == ["cat note"] * 2


@pytest.mark.parametrize("command", ["touch a", "touch 'a'", """touch 'a'; echo "$HOME\""""])
def test_a_command_that_leaves_the_sandbox_is_asked_about_once(start, command):
    hub = start()
    reply_to(hub, "a", outside_the_sandbox(command), "allow")
    assert (hub.work / "a").exists()
    assert titles(hub) == [f"{command} [may leave the sandbox]"]


def test_a_cancel_withdraws_the_request(start, model):
    hub = start()
    hub.wire.post("a", READ)
    asked(hub, "a")
    hub.call("session/cancel", sessionId="a")
    assert reply_to(hub, "a", "mock:say next") == "next"
    assert hub.info("a")["pendingPermissions"] == []
    assert "plum" not in model.last_input()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_hook_that_dies_lets_no_command_through(start, model, how):
    hub = start()
    hub.wire.post("a", READ)
    asked(hub, "a")
    family = psutil.Process(hub.info("a")["pid"]).children(recursive=True)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            if process.cmdline()[-1:] == ["gate"]:
                process.send_signal(how)
    hub.until("a", "turn_result")
    assert "The command was not run" in model.last_input()
    assert "plum" not in model.last_input()


def test_settings_that_turn_hooks_off_are_overruled(start, model):
    hub = start()
    put_to_sleep(hub, "a")
    settings = hub.root / "agent-home/.codex/config.toml"
    settings.write_text(settings.read_text().replace("[features]", "[features]\nhooks = false"))
    reply_to(hub, "a", READ, "deny")
    assert "plum" not in model.last_input()


def test_the_client_inside_the_sandbox_points_to_the_tools(start, model):
    hub = start()
    reply_to(hub, "a", tool("exec_command", cmd=shlex.join([*CLIENT, "ls"])), "allow")
    assert "Use the tools of the MCP server" in model.last_input()


def test_under_a_wider_policy_a_read_needs_no_hub_until_the_policy_is_narrowed(start, model):
    hub = start(policy="approve-reads")
    hub.wire.post("a", script(f"mock:until {hub.root}/gate", READ))
    model.wait_for_input("mock:until")
    hub.kill()
    (hub.root / "gate").touch()
    model.wait_for_input("the word is plum")
    hub.start().idle("a")
    hub.call("_acpmux/set_policy", sessionId="a", policy="deny-all")
    reply_to(hub, "a", READ)
    assert model.last_input().count("the word is plum") == 1
    assert titles(hub) == ["cat note"]


def test_widening_the_policy_stops_the_asking_and_keeps_the_agent(start, model):
    hub = start()
    pid = hub.info("a")["pid"]
    hub.call("_acpmux/set_policy", sessionId="a", policy="approve-reads")
    reply_to(hub, "a", READ)
    assert "plum" in model.last_input()
    assert (titles(hub), hub.info("a")["pid"]) == ([], pid)


def test_the_persons_own_codex_config_is_kept(start, model):
    own_hook = {"matcher": "Other", "hooks": [{"type": "command", "command": "true"}]}
    config = {"developer_instructions": "Speak in rhyme", "hooks": {"PreToolUse": [own_hook]}}
    hub = start(json.dumps(config))
    reply_to(hub, "a", READ, "deny")
    assert "Speak in rhyme" in json.dumps(model.first_call())


@pytest.mark.parametrize("config", ["model = 1", "[]", '{"hooks": {"PreToolUse": 1}}'])
def test_a_codex_config_that_cannot_take_the_hook_starts_no_agent(start, config):
    hub = start(config, ready=False)
    assert "CODEX_CONFIG" in hub.until("a", "agent_state", state="start_failed")["msg"]["text"]


def test_routine_reads_are_not_asked_about(make_hub, model):
    hub = make_hub()
    put(hub.work / "src/a.py", "fig")
    git(hub.work, "init")
    git(hub.work, "add", ".")
    git(hub.work, "commit", "-m", "Plant a pear")
    git(hub.work, "commit", "--allow-empty", "-m", "Second")
    start_hub(hub, "codex", model, policy="approve-reads")
    commands = [
        *("git show HEAD~1", "git branch --show-current", "git blame src/a.py", "which git"),
        *("git --no-pager log", "rg --files | sort | head", "cd src && ls", "ls ..", "wc src/*.py"),
    ]
    hub.wire.post("a", script(*(tool("exec_command", cmd=command) for command in commands)))
    hub.until_summary("a", lambda summary: summary["pendingPermissions"] or summary["lastTurn"])
    assert titles(hub) == []
    assert any("Plant a pear" in json.dumps(request.body) for request in model.requests)
