"""Leads and workers from the command line: `--parent`, `--brief` and `--settled`."""

import json
import re

from tests.cli.test_hosts import here, hosts  # noqa: F401
from tests.support.chat_checks import decide, mcp

LEAD = ("-n", "lead", "--policy", "approve-all")


def until_exists(path):
    return f"until [ -e {path} ]; do sleep 0.02; done"


def test_a_chat_is_put_under_a_lead_inherits_its_brief_and_is_taken_out(hub):
    hub.cli("new", "-n", "lead", "--brief", "Never push.\nAsk first.")
    hub.cli("ensure", "kid", "--parent", "lead")
    info = hub.cli("session", "info", "kid").stdout
    assert re.search("^parent +lead$", info, re.M)
    assert info.endswith("Brief, inherited:\n  Never push.\n  Ask first.\n")
    circle = hub.cli("session", "set", "lead", "--parent", "kid", check=False)
    assert "cannot be its parent" in circle.stderr
    hub.cli("session", "set", "kid", "--parent", "", "--brief", "Be brief.")
    info = hub.cli("session", "info", "kid").stdout
    assert "parent" not in info
    assert info.endswith("Brief:\n  Be brief.\n")
    assert "now under no chat" in hub.cli("session", "tail", "kid").stdout
    hub.cli("session", "set", "kid", "--brief", "")
    assert hub.info("kid")["brief"] is None


def test_run_names_the_tasks_and_children_that_it_leaves_running(hub):
    task = mcp("bg_start", command="sleep 300", description="Nap")
    child = mcp("new", name="kid", prompt="demo:sleep 300")
    first, second, advice = hub.cli("run", *LEAD, f"{task}\n{child}").stderr.splitlines()
    assert re.fullmatch(r"acpmuxctl: left running: 1 task of lead: \w+ \(Nap\)", first)
    assert second == "acpmuxctl: left running: 1 child chat: kid"
    assert "--settled" in advice
    assert hub.cli("run", "hello").stderr == ""


def test_run_settled_prints_each_later_reply_once_through_a_kill_and_then_closes(hub, spawn):
    gate = hub.root / "gate"
    task = mcp("bg_start", command=until_exists(gate), description="Build")
    child = mcp("new", name="kid", policy="ask", prompt="demo:ask execute make\ndemo:say built")
    running = spawn(hub, "run", *LEAD, "--settled", f"{task}\n{child}")
    running.until("session allow kid")
    decide(hub, "kid")
    running.until("built")
    assert hub.info("lead")["status"] != "closed"
    hub.process.terminate()  # A client starts a hub that crashed, and waits for one that stopped.
    hub.reap()
    gate.touch()
    hub.start()
    assert running.finish() == 0
    assert [running.out.count(text) for text in ("built", "finished: Build")] == [1, 1]
    assert "left running" not in running.err
    assert hub.info("lead")["status"] == "closed"


def test_run_settled_as_json_is_one_object_and_a_time_out_closes_the_chat(hub):
    done = hub.cli("run", *LEAD, "--settled", "--json", mcp("bg_start", command="true"))
    assert "finished" in json.loads(done.stdout)["text"]
    endless = mcp("bg_start", command="sleep 300")
    late = hub.cli("run", *LEAD, "--settled", "--timeout", "2", endless, check=False)
    assert (late.returncode, hub.info("lead")["status"]) == (3, "closed")
    assert "lives on" not in late.stderr


def test_wait_settled_waits_for_a_childs_task_on_each_host(here, hosts, hub, make_hub):  # noqa: F811
    other = make_hub().start()
    hosts.add("two", other)
    for each in (hub, other):
        each.new("lead")
    hub.new("kid", parent="lead")
    gate = hub.root / "gate"
    hub.start_task(until_exists(gate), "kid")
    assert hub.cli("wait", "lead").stdout == "lead idle\n"
    assert hub.cli("wait", "lead", "--settled", "--timeout", "0", check=False).returncode == 3
    both = ("-H", "far,two", "wait", "--settled")
    assert here.cli(*both, "lead").stdout == "two lead idle\n"
    late = here.cli(*both, "lead", "--all", "--timeout", "0", check=False)
    assert (late.returncode, late.stdout) == (3, "two lead idle\n")
    assert here.cli(*both, "lead", "nobody", check=False).returncode == 4
    gate.touch()
    lines = here.cli(*both, "lead", "kid", "--all").stdout.splitlines()
    assert sorted(lines) == ["far kid idle", "far lead idle", "two lead idle"]


def test_tail_marks_replies_news_and_riders_and_the_queue_explains_their_hold(hub):
    hub.new("lead")
    hub.new("kid", parent="lead")
    lead = hub.connect(as_chat="lead")
    lead.post("kid", "demo:say done")
    hub.until("lead", "turn_result")
    release = hub.busy("lead")
    lead.call("_acpmux/bg/stop", id=hub.start_task("sleep 300", "lead")["id"])
    release()
    queue = hub.cli("session", "queue", "lead")
    assert "next_turn" in queue.stdout
    assert "joins the next one" in queue.stderr
    hub.cli("session", "stop", "kid")
    hub.until("lead", "turn_result", nth=3)
    lines = hub.cli("session", "tail", "lead").stdout.splitlines()
    assert [line[9:] for line in lines if line.endswith("):")] == [
        "kid (reply at the end of its work):",
        "acpmux (news of a child):",
        "acpmux (held for this turn):",
    ]


def test_last_and_info_say_that_a_cut_turn_will_continue(hub, chat):
    hub.cli("send", chat, "first")
    hub.busy(chat)
    hub.cli("pause", "--now")
    hub.until(chat, "turn_result", cutBy="paused")
    last = hub.cli("last", chat)
    assert last.stdout == "echo: first\n"
    for said in (last.stderr, hub.cli("session", "info", chat).stdout):
        assert "cut by a pause, and will continue" in said
