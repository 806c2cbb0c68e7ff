"""Only the person's own choices widen what an agent may do."""

import pytest

from tests.integration.test_children import child_of
from tests.support.chat_checks import asked, decide, mcp, put_to_sleep, reply_to, tasks_of
from tests.support.frames import asking, raw, update
from tests.support.hub import eventually


def modes_set(hub):
    return [entry["text"] for entry in hub.agent_log("a", "set_mode")]


@pytest.mark.parametrize("policy", ["ask", "deny-all"])
def test_a_wide_mode_that_the_agent_reports_is_put_back_and_never_kept(hub, policy):
    hub.new("a", harness="faulty", policy=policy)
    reply_to(hub, "a", raw(update(hub, "a", "current_mode_update", currentModeId="auto")))
    assert hub.info("a")["mode"] is None
    reply_to(hub, "a", "the mode is back by now")
    assert modes_set(hub) == ["default"]
    put_to_sleep(hub.restart(), "a")
    assert reply_to(hub, "a", "demo:run true", *["deny"] * (policy == "ask")) == "denied"
    assert modes_set(hub) == ["default"]


def test_a_wide_mode_that_the_person_chose_lasts(hub):
    hub.new("a")
    hub.cli("session", "set", "a", "--mode", "auto")
    put_to_sleep(hub.restart(), "a")
    assert reply_to(hub, "a", "demo:run true") == "exit 0"


def test_the_mode_plan_narrows_any_policy_until_the_person_approves_the_plan(hub):
    hub.new("a", policy="approve-all")
    hub.cli("session", "set", "a", "--mode", "plan")
    agent = hub.connect(as_chat="a")
    for mode in ("default", ""):
        params = {"sessionId": "a", "configId": "mode", "value": mode}
        refusal = agent.refusal("session/set_config_option", **params)
        assert refusal.reason == "permission.person_required"
    assert reply_to(hub, "a", "demo:ask read it") == "allowed"
    assert reply_to(hub, "a", "demo:run touch made", "deny") == "denied"
    reply_to(hub, "a", mcp("bg_start", command="touch made"), "deny")
    assert (tasks_of(hub), list(hub.work.iterdir())) == ([], [])
    assert reply_to(hub, "a", "demo:ask switch_mode Go\ndemo:run true", "allow") == "allowedexit 0"


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("edit", None),
        ("delete", "{work}"),
        ("edit", "file:///etc/motd"),
        ("edit", "{work}/link/file"),
        ("read", "{home}/acpmux.db"),
    ],
)
def test_approve_edits_leaves_what_is_not_the_projects_to_the_person(hub, kind, path):
    hub.new("a", harness="faulty", policy="approve-edits")
    (hub.work / "link").symlink_to(hub.faults)
    places = [{"path": path.format(work=hub.work, home=hub.home)}] if path else []
    asking(hub, "a", kind=kind, title="It", locations=places)
    assert len(hub.info("a")["pendingPermissions"]) == 1


def test_orphans_move_up_and_narrowing_reaches_them(hub):
    top = hub.new("g", policy="approve-all")
    child_of(hub, "g", "g1")
    child_of(hub, "g1", "g2")
    hub.cli("session", "stop", "g1", "--purge")
    assert hub.restart().info("g2")["parent"] == top
    hub.cli("session", "set", "g", "--policy", "ask")
    assert hub.info("g2")["policy"] == "ask"


def test_narrowing_passes_through_a_child_that_is_narrow_already(hub):
    hub.new("g", policy="approve-all")
    child_of(hub, "g", "g1")
    child_of(hub, "g1", "g2")
    for name, policy in (("g1", "ask"), ("g2", "approve-all"), ("g", "approve-reads")):
        hub.cli("session", "set", name, "--policy", policy)
    assert [hub.info(name)["policy"] for name in ("g1", "g2")] == ["ask", "approve-reads"]


def test_narrowing_takes_back_an_always_allow(hub):
    hub.new("a")
    pid = eventually(lambda: hub.info("a")["pid"])
    reply_to(hub, "a", "demo:run true", "allow_always")
    hub.cli("session", "set", "a", "--policy", "deny-all")
    reply_to(hub, "a", "hello")
    assert hub.agent_log("a", "prompt")[-1]["pid"] != pid


def test_trust_is_the_persons_to_give_and_children_follow_it(hub):
    hub.new("a", policy="approve-all")
    agent, meta = hub.connect(as_chat="a"), {"acpmux": {"trust": True}}
    refusal = agent.refusal("session/new", cwd=str(hub.work), _meta=meta)
    assert refusal.reason == "permission.person_required"
    child_of(hub, "a", "kid")
    hub.cli("session", "set", "a", "--trust")
    assert hub.info("kid")["trustedFolder"] == str(hub.work)
    hub.cli("session", "set", "a", "--no-trust")
    assert [hub.info(name)["trustedFolder"] for name in ("a", "kid")] == [None, None]


def test_trust_restarts_the_agent_only_once_its_turn_is_over(hub):
    hub.new("a")
    hub.wire.post("a", "demo:run true")
    asked(hub, "a")
    hub.cli("session", "set", "a", "--trust")
    decide(hub, "a")
    summary = hub.until_summary("a", lambda summary: summary["agent"] == "asleep")
    assert summary["lastTurn"]["status"] == "completed"
