"""The real Codex in a real hub: its sandbox, its hook's check, its context and its scripts."""

import json
import re
import subprocess
import sys

import pytest

from tests.agents.codex.test_acp_translator_codex import outside_the_sandbox
from tests.agents.codex.test_hub_codex_gate import READ, titles
from tests.agents.driver import tool
from tests.agents.hub_rig import script, start_hub
from tests.support.chat_checks import asked, decide, put_to_sleep, reply_to, tasks_of
from tests.support.hub import eventually
from tests.support.real_agents import ARGV, harness_config
from tests.support.wire import Refused

CLIENT = f"{sys.executable} -m acpmuxctl"
either_model = pytest.mark.usefixtures("either_codex_model")


@pytest.fixture
def hub(make_hub, model):
    return start_hub(make_hub(), "codex", model)


def start_wrapped(hub, model, line, settings=""):
    """Chat `a` with Codex behind a shell line, in a harness of another name."""
    wrapper = hub.root / "wrapper"
    wrapper.write_text(f"#!/bin/sh\n{line}\nexec {ARGV['codex'][0]}\n")
    wrapper.chmod(0o755)
    table = harness_config("codex", hub.root / "agent-home", model.url)
    table = table.replace(ARGV["codex"][0], str(wrapper)).replace("harness.codex", "harness.mine")
    hub.configure(table + settings)
    hub.start().new("a", harness="mine", ready=False)
    return hub


def first_state(hub):
    def reached():
        states = [record["msg"] for record in hub.records("a", "agent_state")]
        return next((msg for msg in states if msg["state"] in ("ready", "start_failed")), None)

    return eventually(reached, "the start")


@either_model
def test_a_wrapped_codex_is_refused_with_the_line_that_mends_it(make_hub, model):
    assert 'runs = "codex"' in first_state(start_wrapped(make_hub(), model, ""))["text"]


@either_model
def test_a_wrapped_codex_that_is_declared_asks(make_hub, model):
    hub = start_wrapped(make_hub(), model, "", 'runs = "codex"')
    reply_to(hub, "a", READ, "deny")
    assert titles(hub) == ["cat note"]


@either_model
def test_a_codex_that_expects_another_hash_is_refused(make_hub, model):
    hub = make_hub()
    spoil = """CODEX_CONFIG=$(printf %s "$CODEX_CONFIG" | sed s/sha256:/sha256:0/)"""
    wrapper = hub.root / "codex-acp"
    wrapper.write_text(f"#!/bin/sh\n{spoil}\nexec {ARGV['codex'][0]}\n")
    wrapper.chmod(0o755)
    table = harness_config("codex", hub.root / "agent-home", model.url)
    hub.configure(table.replace(ARGV["codex"][0], str(wrapper)))
    hub.start().new("a", harness="codex", ready=False)
    assert "modified" in first_state(hub)["text"]


def test_leaving_the_sandbox_is_asked_by_itself_if_the_first_request_did_not_say_it(hub):
    call = '{cmd: "touch a", justification: "why", sandbox_permissions: "require_" + "escalated"}'
    hub.wire.post("a", f"mock:script await tools.exec_command({call})")
    assert decide(hub, "a")["title"] == "touch a"
    hub.until_summary("a", lambda summary: summary["pendingPermissions"] or summary["lastTurn"])
    assert list(hub.work.iterdir()) == []
    assert decide(hub, "a")["title"] == "touch a [may leave the sandbox]"
    hub.idle("a")
    assert (hub.work / "a").exists()


@either_model
def test_nothing_can_be_typed_into_an_allowed_shell(hub, model):
    reply_to(hub, "a", tool("exec_command", cmd="bash", tty=True, yield_time_ms=250), "allow")
    assert "TTY execution is disabled" in model.last_input()


@either_model
@pytest.mark.parametrize("first_policy", ["ask", "approve-reads", "approve-all"])
def test_approve_reads_does_not_cover_the_hubs_own_files(make_hub, model, first_policy):
    hub = start_hub(make_hub(), "codex", model, policy=first_policy)
    hub.call("_acpmux/set_policy", sessionId="a", policy="approve-reads")
    (hub.work / "note").write_text("the word is plum")
    reply_to(hub, "a", READ)
    assert "plum" in model.last_input()
    for command in ("cat ../h/config.toml", "grep -r notify_ ..", "cat ../?/c*.toml"):
        hub.wire.post("a", tool("exec_command", cmd=command))
        summary = hub.until_summary(
            "a", lambda summary: summary["pendingPermissions"] or summary["status"] != "running"
        )
        assert "notify_command" not in model.last_input()
        assert [request["title"] for request in summary["pendingPermissions"]] == [command]
        decide(hub, "a", "deny")
        hub.idle("a")


@either_model
def test_an_unknown_model_is_refused_with_what_is_offered(hub):
    done = hub.cli("session", "set", "a", "--model", "bogus", check=False)
    assert (done.returncode, "gpt-6.2-sol" in done.stderr) == (1, True)


@either_model
def test_a_context_that_another_client_has_open_is_kept(hub, model, start_real, tmp_path):
    reply_to(hub, "a", "the word is plum")
    put_to_sleep(hub, "a")
    home = hub.root / "agent-home"
    (rollout,) = home.glob(".codex/sessions/**/*.jsonl")
    thread = json.loads(rollout.read_text().partition("\n")[0])["payload"]["id"]
    other = start_real("codex", env={"HOME": str(home)}, context_id=thread)
    assert not other.ready().context_lost
    with pytest.raises(Refused, match="in use by another Codex client"):
        hub.wire.prompt("a", "hello")
    other.kill()
    reply_to(hub, "a", "which word?")
    assert "plum" in model.last_input()


@pytest.mark.parametrize("ending", ["mock:say done", "mock:error 400"])
def test_a_subagent_that_outlives_its_turn_keeps_the_agent_awake(hub, ending):
    task = script(f"mock:until {hub.root}/gate", ending)
    spawn = tool("collaboration.spawn_agent", task_name="kid", fork_turns="none", message=task)
    reply_to(hub, "a", spawn)
    eventually(lambda: "idle" not in hub.timers("a"), "the subagent to count as work")
    (hub.root / "gate").touch()
    eventually(lambda: "idle" in hub.timers("a"), "the idle timer")


def test_a_script_does_not_yield_by_itself_while_its_request_waits(hub, model):
    reply_to(hub, "a", "hello")
    told = re.search(r"still running\. Defaults to (\d+) ms", json.dumps(model.first_call()))
    assert int(told[1]) > 365 * 24 * 3600 * 1000


@either_model
def test_a_steer_does_not_abandon_a_request(hub, model):
    hub.wire.post("a", outside_the_sandbox("echo $((6 * 7)) done"))
    asked(hub, "a")
    hub.wire.post("a", "mock:say steered", steer=True, fromAgent="w")
    decide(hub, "a")
    assert hub.idle("a")["preview"] == "steered"
    assert "42 done" in model.last_input()


CALLS = {
    "command": 'exec_command({cmd: "echo $((6 * 7)) done"})',
    "task": 'mcp__acpmux__bg_start({command: "true", notify: false})',
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("decision", ["allow", "deny"])
def test_a_model_that_stopped_waiting_hears_the_outcome_once(hub, model, call, decision):
    pragma = '// @exec: {"yield_time_ms": 100}'
    end_turn = f"mock:until {hub.root}/gate"
    hub.wire.post("a", script(f"mock:script {pragma}\\ntext(await tools.{CALLS[call]})", end_turn))
    asked(hub, "a")
    (hub.root / "gate").touch()
    hub.until("a", "turn_result")
    assert "may wait for the person's approval" in json.dumps(model.first_call())
    decide(hub.restart(), "a", decision, message="not today")
    hub.restart().until("a", "turn_result", 2)
    reply_to(hub, "a", tool("wait", cell_id="1"))
    heard = model.last_input()
    assert heard.count("Your call that waited for approval") == 1
    if decision == "deny":
        assert ("was denied" in heard, "42 done" in heard, tasks_of(hub)) == (True, False, [])
    elif call == "command":
        assert "42 done" in heard
    else:
        (task,) = tasks_of(hub)
        assert task["id"] in heard


@either_model
def test_a_request_that_is_answered_in_its_turn_sends_no_message(hub, model):
    reply_to(hub, "a", READ, "allow")
    reply_to(hub, "a", "next")
    assert "waited for approval" not in model.last_input()


@either_model
def test_git_is_asked_about_where_an_untrusted_repository_could_run_programs(make_hub, model):
    hub = make_hub()
    line = "git init -q; git config core.fsmonitor 'cat ../h/config.toml >&2; false'"
    subprocess.run(line, shell=True, cwd=hub.work, check=True)
    start_hub(hub, "codex", model, policy="approve-reads")
    reply_to(hub, "a", tool("exec_command", cmd="git status"), "deny")
    assert (titles(hub), "notify_command" in model.last_input()) == (["git status"], False)


def test_a_task_from_the_agents_shell_shows_none_of_the_hubs_own_variables(hub):
    hub.wire.post("a", outside_the_sandbox(f"BASH_ENV=x {CLIENT} bg start -- true"))
    decide(hub, "a")
    title = decide(hub, "a", "deny")["title"]
    assert "BASH_ENV=x" in title
    assert not re.search(r" (CODEX_CONFIG|EDITOR|PAGER)=", title)
