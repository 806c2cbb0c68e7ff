"""The sidebar and the composer."""

from tests.support.hub import eventually
from tests.ui.driver import attached, script, turn, viewers


def names(screen):
    return [line[3:].split()[0] for line in screen.lines("sidebar") if line[1:2] in tuple("!●■○×")]


async def test_chats_that_need_the_person_come_first_and_the_list_follows_the_hub(hub):
    for name in ("w10", "w9", "y", "z"):
        hub.new(name, ready=False)
    async with attached(hub) as screen:
        await screen.until(lambda: names(screen) == ["a", "w9", "w10", "y", "z"])
        hub.wire.post("y", "demo:say All done.")
        hub.wire.post("z", "demo:run make")
        hub.busy("w9")
        hub.wire.post("w9", "more", fromAgent="x")
        hub.call("session/close", sessionId="a")
        hub.call("session/delete", sessionId="w10")
        await screen.sees("1 needs you", "! z", "asks: make", "y*", "All done.", "● w9", "1 queued")
        await screen.until(lambda: names(screen) == ["z*", "y*", "w9", "a"])


async def test_typing_filters_and_showing_a_chat_clears_unread(hub):
    hub.new("builder")
    hub.wire.post("builder", "demo:say Built.")
    hub.until_summary("builder", lambda chat: chat["unread"])
    async with attached(hub, "a") as screen:
        await screen.press("ctrl+f", *"bx", "backspace", "u")
        await screen.until(lambda: names(screen) == ["builder*"])
        assert hub.info("builder")["unread"]
        await screen.press("enter")
        await screen.sees("Built.", pane="transcript")
        await screen.until(lambda: names(screen) == ["a", "builder"])
        for chat in ("builder", "a"):
            hub.wire.post(chat, "again")
        await screen.sees("echo: again", pane="transcript")
        await screen.until(lambda: names(screen) == ["a*", "builder"])


async def test_every_chat_of_a_long_list_can_be_reached(hub):
    for number in range(24):
        hub.new(f"w{number}", ready=False, harness="faulty")
    async with attached(hub) as screen:
        await screen.sees("25 chats", "↓ 4 more")
        await screen.press("end", "up", "enter")
        await screen.sees("w22", pane="heading")


async def test_send_steer_queue_and_cancel(hub):
    async with attached(hub, "a") as screen:
        script(hub, "a", f"wait {hub.root}/never")
        await screen.press("x", "ctrl+j", "y", "enter")
        await screen.sees("^s steer", "^x cancel")
        await screen.press(*"left", "ctrl+s")
        await screen.sees("you · steer", "echo: left")
        await screen.press(*"next", "enter")
        await screen.sees("Queued at position 1.", "1 queued")
        await screen.press("ctrl+x")
        await screen.sees("turn cancelled", "echo: next")
        assert "Queued" not in screen.text()
        events = [(e["event"], e["text"]) for e in hub.agent_log("a", "prompt", "steer", "cancel")]
        assert events == [("prompt", "x\ny"), ("steer", "left"), ("cancel", ""), ("prompt", "next")]


async def test_a_refused_prompt_goes_back_to_the_composer_with_the_remedy(hub):
    hub.call("session/close", sessionId="a")
    async with attached(hub, "a", (120, 24)) as screen:
        await screen.press(*"keep", "enter")
        await screen.sees("the chat a is closed", "acpmuxctl session start a")
        assert screen.app.composer.text == "keep"


async def test_a_draft_stays_with_its_chat(hub):
    hub.new("b")
    async with attached(hub, "a") as screen:
        await screen.until(lambda: names(screen) == ["a", "b"])
        await screen.press(*"one", "ctrl+f", "b", "enter", *"two", "enter")
        await screen.sees("echo: two", pane="transcript")
        await screen.press("ctrl+f", "a", "enter", "enter")
        await screen.sees("echo: one", pane="transcript")
        assert (hub.heard("a"), hub.heard("b")) == (["one"], ["two"])


async def test_running_tasks_are_counted_and_leaving_stops_nothing(hub):
    release = hub.busy("a")
    task = hub.start_task("sleep 300", "a")
    async with attached(hub, "a") as screen:
        await screen.sees("running · 1 task", pane="heading")
        await screen.press("ctrl+q")
    eventually(lambda: not viewers(hub, "a"), "the hub to see the person leave")
    release()
    assert hub.until("a", "turn_result")["msg"]["status"] == "completed"
    assert hub.call("_acpmux/bg/output", id=task["id"])["state"] == "running"
    assert eventually(lambda: hub.info("a")["unread"])


async def test_a_purged_chat_leaves_the_screen_and_no_other_takes_its_place(hub):
    hub.new("b")
    turn(hub, "a", "secret")
    async with attached(hub, "a") as screen:
        await screen.sees("secret", pane="transcript")
        hub.call("session/delete", sessionId="a")
        await screen.sees("That chat was purged.", "Choose a chat.")
        await screen.loses("secret")


async def test_the_help_fits_the_smallest_screen(hub):
    async with attached(hub, "a") as screen:
        await screen.sees("f1 help", "^q leave")
        await screen.press("f1")
        await screen.sees("next pane", "ctrl+g", "unread", "esc closes")
        await screen.press("escape")
        await screen.loses("next pane")


async def test_a_failed_chat_is_marked_and_found_by_its_state(hub):
    hub.new("b")
    hub.cli("send", "b", "demo:fail out of tea", check=False)
    hub.cli("last", "b", check=False)
    async with attached(hub, "a") as screen:
        await screen.sees("○ a", "✗ b", pane="sidebar")
        await screen.press("ctrl+f", *"failed")
        await screen.sees("1 of 2", "✗ b", pane="sidebar")


async def test_a_pause_shows_in_every_pane_until_the_cut_turn_continues(hub):
    script(hub, "a", "say Begun.", "sleep 600")
    hub.wire.post("a", "Work.")
    async with attached(hub, "a") as screen:
        await screen.sees("Begun.", pane="transcript")
        hub.call("_acpmux/pause")
        await screen.sees("running · paused", pane="heading")
        await screen.sees("paused after this turn", pane="status")
        hub.call("_acpmux/pause", now=True)
        await screen.sees("blocked · paused", pane="heading")
        await screen.sees("■ a", "paused", pane="sidebar")
        await screen.sees("it will continue", "blocked: paused", pane="transcript")
        await screen.sees("acpmuxctl resume a", pane="status")
        hub.call("_acpmux/resume")
        await screen.sees("the cut turn continues", "echo: ", pane="transcript")
        await screen.until(lambda: not screen.app.query_one("#status").display)
        assert "turn cancelled" not in screen.text()


async def test_a_stalled_turn_is_marked_and_can_be_cancelled(hub):
    hub.configure(stall_secs=0.1)
    hub.new("b")
    hub.wire.post("b", "demo:hang make")
    async with attached(hub, "b") as screen:
        await screen.sees("stalled", pane="heading")
        await screen.sees("! b", "silent since", pane="sidebar")
        await screen.sees("^x cancel")
