"""An outage on a real hub: one ping, and all work goes on by itself afterwards."""

from tests.support.hub import eventually
from tests.support.inbox import Inbox, ids_in


def start(make_hub):
    hub = make_hub()
    hub.held_timers = ("unblock",)
    return hub.start()


def test_hours_of_a_usage_limit_on_30_chats_drop_nothing_and_work_resumes_unaided(make_hub):
    hub = start(make_hub)
    chats = [Inbox(hub, f"c{number}", ready=False) for number in range(30)]
    hub.fault("rate-limit")
    chats[0].tell("mine", sender=None)
    chats[0].until("turn_result")
    for chat in chats:
        chat.tell_all(["m1", "m2"])
    for _ in range(6):
        blocked = next(c for c in chats if "unblock" in hub.timers(c.name))
        blocked.fire("unblock")
        eventually(lambda: "unblock" in hub.timers(blocked.name))  # noqa: B023
    assert len(hub.agent_log(None, "prompt")) == 7
    (row,) = hub.restart().call("_acpmux/pending")["pending"]
    assert (row["kind"], len(row["names"]), row["until"]) == ("outage", 30, None)
    assert [ping.split("|")[0] for ping in hub.pings()] == ["outage"]

    hub.fault("rate-limit", on=False)
    hub.log.write_text("")
    chats[0].fire("unblock")
    hub.call("_acpmux/wait", sessionIds=[chat.name for chat in chats], all=True)
    for chat in chats:
        assert ids_in("\n".join(chat.heard())) == ["m1", "m2"]
        assert (chat.message("m1")["attempts"], chat.queue()) == (1, [])
    assert (chats[0].heard()[0], hub.call("_acpmux/pending")["pending"]) == ("text of mine", [])


def test_a_sender_waits_through_an_outage_and_is_told_why_and_until_when(make_hub):
    hub = start(make_hub)
    wire = hub.connect()
    outage = hub.root / "outage"
    hub.new("a", env=hub.env | {"ACPMUX_DEMO_OUTAGE": str(outage)})
    outage.write_text("rate_limit 3600 slow down")
    request = wire.begin_prompt("a", "hello")
    warning = wire.notification("_acpmux/warning")
    assert (warning["blockedBy"], "slow down" in warning["text"]) == ("outage", True)
    assert warning["blockedUntil"] == hub.info("a")["blockedUntil"] > hub.info("a")["updatedAt"]
    outage.unlink()
    assert hub.call("_acpmux/resume", sessionIds=["a"])["probed"] == 1
    assert (wire.result(request)["stopReason"], wire.reply()) == ("end_turn", "echo: hello")


def test_a_chat_with_another_key_is_not_blocked_and_a_new_key_frees_a_chat(make_hub):
    hub = start(make_hub)
    outage = hub.root / "outage"
    outage.write_text("login expired")
    hub.new("old", env=hub.env | {"MY_API_KEY": "old", "ACPMUX_DEMO_OUTAGE": str(outage)})
    hub.new("new", env=hub.env | {"MY_API_KEY": "new"})
    for name in ("old", "new"):
        hub.wire.post(name, "report", fromAgent="script")
        hub.idle(name)
    assert [hub.info(name)["blockedBy"] for name in ("old", "new")] == ["outage", None]
    hub.call("_acpmux/start", sessionId="old", env=hub.env | {"MY_API_KEY": "new"})
    hub.until("old", "turn_result", status="completed")
    assert hub.call("_acpmux/pending")["pending"] == []
