"""Chats that agents start."""

from tests.support.chat_checks import asked, decide, mcp, reply_to


def child_of(hub, parent, name, **options):
    meta = {"acpmux": {"name": name, "follow": False, **options}}
    hub.connect(as_chat=parent).call("session/new", cwd=str(hub.work), _meta=meta)
    hub.until(name, "agent_state", state="ready")


def names(hub):
    return sorted(chat["name"] for chat in hub.call("_acpmux/sessions")["sessions"])


def test_a_child_needs_consent_and_asks_as_its_parent_does(hub):
    parent = hub.new("a", env=hub.env | {"COLOUR": "teal"})
    wish = mcp("new", name="kid", prompt="demo:run echo $COLOUR $ACPMUX_SESSION_NAME")
    assert "not allowed" in reply_to(hub, "a", wish, "deny")
    assert names(hub) == ["a"]
    hub.wire.post("a", wish)
    assert asked(hub, "a")["title"] == f"Start a child chat kid (demo) in {hub.work}"
    decide(hub.restart(), "a")
    hub.idle("a")
    decide(hub, "kid")
    kid = hub.idle("kid")
    assert (kid["parent"], kid["policy"], kid["preview"]) == (parent, "ask", "teal kid exit 0")
    assert (names(hub), len(hub.heard("kid"))) == (["a", "kid"], 1)


def test_a_child_takes_no_wider_policy_environment_or_server(hub):
    hub.configure(policy="approve-all")
    hub.new("a", policy="approve-reads")
    agent, cwd = hub.connect(as_chat="a"), str(hub.work)
    server = {"name": "s", "command": "true", "args": [], "env": []}
    for params, reason in [
        ({"_meta": {"acpmux": {"policy": "approve-edits"}}}, "permission.person_required"),
        ({"_meta": {"acpmux": {"env": {}}}}, "caller.not_allowed"),
        ({"mcpServers": [server]}, "caller.not_allowed"),
    ]:
        assert agent.refusal("session/new", cwd=cwd, **params).reason == reason
    reply_to(hub, "a", "demo:run acpmuxctl new -n kid", "allow", "allow")
    assert hub.info("kid")["policy"] == "approve-reads"


def test_narrowing_reaches_every_descendant(hub):
    hub.new("a", policy="approve-all")
    child_of(hub, "a", "kid")
    child_of(hub, "kid", "grandkid")
    hub.connect(as_chat="kid").call("session/set_mode", sessionId="grandkid", modeId="auto")
    hub.call("_acpmux/set_policy", sessionId="a", policy="ask")
    assert reply_to(hub, "grandkid", "demo:run true", "deny") == "denied"
    hub.call("_acpmux/set_policy", sessionId="a", policy="approve-all")
    assert hub.info("kid")["policy"] == "ask"


def test_an_agent_stops_and_starts_only_its_children(hub):
    hub.new("a", policy="approve-all")
    hub.new("other")
    child_of(hub, "a", "kid")
    agent = hub.connect(as_chat="a")
    agent.call("session/close", sessionId="kid")
    assert agent.call("_acpmux/start", sessionId="kid")["status"] == "idle"
    for chat in ("a", "other"):
        assert agent.refusal("session/close", sessionId=chat).reason == "caller.not_allowed"
    hub.call("session/close", sessionId="other")
    agent.call("session/load", sessionId="other")
    assert (hub.info("other")["status"], hub.heard("a")) == ("closed", [])


def test_a_parent_is_told_once_of_its_childs_death_and_not_of_its_sleep(hub):
    hub.new("a", policy="approve-all")
    child_of(hub, "a", "kid")
    hub.fire("kid", "idle")
    hub.wire.post("kid", "demo:exit 7")
    hub.until("a", "turn_result")
    hub.restart().idle("a")
    (word,) = hub.heard("a")
    assert "child chat kid died: it exited with code 7" in word


def test_a_parent_runs_slash_commands_in_its_child_only_under_approve_all(hub):
    hub.new("a", policy="approve-all")
    child_of(hub, "a", "kid")
    parent = hub.connect(as_chat="a")
    parent.prompt("kid", "/compact")
    hub.call("_acpmux/set_policy", sessionId="a", policy="approve-edits")
    parent.prompt("kid", "/logout")
    command, message = hub.heard("kid")
    assert command == "/compact"
    assert message.startswith("[message from a")


def test_a_parent_cannot_end_the_persons_turn_by_stopping_its_child(hub):
    hub.new("a", policy="approve-all")
    child_of(hub, "a", "kid")
    release, parent = hub.busy("kid"), hub.connect(as_chat="a")
    for method in ("session/close", "session/delete"):
        assert parent.refusal(method, sessionId="kid").reason == "permission.person_required"
    release()
    assert hub.idle("kid")["lastTurn"]["status"] == "completed"
    parent.call("session/delete", sessionId="kid")
