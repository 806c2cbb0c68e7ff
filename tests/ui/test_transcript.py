"""What the transcript draws for each kind of record."""

import json

from tests.ui.driver import attached, script, tool_call, turn


def style_of(screen, text):
    lines = screen.app.transcript.lines
    return next(segment.style for line in lines for segment in line if text in segment.text)


async def test_a_reply_streams_in_as_markdown(hub):
    gate = hub.root / "gate"
    rest = "say ld** end\n\n- one\n- two\n\n```python\nif x:\n\n    y = '*z*'\n```"
    async with attached(hub, "a") as screen:
        script(hub, "a", "say # Title\n\nsome **bo", f"wait {gate}", rest)
        hub.wire.post("a", "go")
        await screen.sees("some **bo", pane="transcript")
        gate.touch()
        await screen.sees("some bold end", "• two", "    y = '*z*'", pane="transcript")
        assert style_of(screen, "bold").bold
        assert not set("#`") & set(screen.text("transcript"))


async def test_a_tool_call_is_one_row_that_opens_to_the_whole_call(hub):
    arguments = {"command": "pytest -q", "description": "Run the tests"}
    started = tool_call("1", "pytest -q", status="pending", rawInput=arguments)
    ended = tool_call("1", None, "3 failed\nFAILED test_x", status="failed")
    turn(hub, "a", "go", started, ended | {"sessionUpdate": "tool_call_update"})
    async with attached(hub, "a") as screen:
        await screen.sees("▸ ✗ Run the tests  3 failed")
        assert "pytest -q" not in screen.text()
        await screen.open_row("Run the tests")
        await screen.sees("command: pytest -q", "FAILED test_x")
        await screen.press("enter")
        await screen.loses("FAILED test_x")


async def test_one_of_the_hubs_tools_shows_its_description_and_summary(hub):
    hub.new("b")
    send = {"to": "b", "text": "hello", "description": "Greet the other"}
    turn(hub, "a", "go", f"call send {json.dumps(send)}")
    summary = hub.records("a", "tool_call_update")[-1]["msg"]["rawOutput"]["summary"]
    async with attached(hub, "a", (120, 24)) as screen:
        await screen.sees(f"✓ Greet the other  {summary}")


async def test_a_subagents_work_is_inside_its_call(hub):
    inner = {"_meta": {"claudeCode": {"parentToolUseId": "outer"}}}
    said = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "aside"}}
    steps = tool_call("outer", "Explore"), tool_call("2", "Grep it", **inner), said | inner
    turn(hub, "a", "go", *steps, "say Found it.")
    async with attached(hub, "a") as screen:
        await screen.sees("Explore  2 steps", "Found it.")
        assert "Grep it" not in screen.text()
        await screen.open_row("Explore")
        await screen.sees("Grep it", "aside")


async def test_a_quiet_background_turn_is_one_muted_line_and_any_other_is_drawn_in_full(hub):
    hub.new("b")
    turn(hub, "a", "go", "later 0 Nothing new.")
    turn(hub, "b", "go", "later 0 The build broke.\nShall I mend it?")
    for chat in "ab":
        hub.until(chat, "background_turn", state="ended")
    async with attached(hub, "a") as screen:
        await screen.sees("▸ quiet turn: Nothing new. · system")
        assert style_of(screen, "Nothing new.").dim
        assert "background turn" not in screen.text()
        await screen.click("quiet turn")
        await screen.sees("│ ◆ background turn · system", "│ Nothing new.")
        await screen.click("○ b")
        await screen.sees("◆ background turn · system", "The build broke.", "Shall I mend it?")
        assert "quiet" not in screen.text()


async def test_a_notice_is_titled_with_its_summary_and_a_good_one_is_quiet(hub):
    async with attached(hub, "a", (120, 24)) as screen:
        script(hub, "a", "say Noted.")
        hub.start_task("true", "a", description="Lint")
        await screen.sees("quiet turn: Noted. · Background command finished: Lint (exit 0)")
        script(hub, "a", "say Oh.")
        hub.start_task("echo $((6 * 7)) errors; exit 3", "a", description="Build")
        await screen.sees("▸ ✗ Background command finished: Build (exit 3)", "Oh.")
        assert screen.text("transcript").count("Build") == 1
        assert "42 errors" not in screen.text()
        await screen.open_row("Build (exit 3)")
        await screen.sees("42 errors")


async def test_the_drain_key_makes_a_digest_whose_parts_open_to_their_originals(hub):
    hub.busy("a")
    long_fyi = "first line\n" + "some filler words\n" * 9 + "the very end"
    messages = [("db", "block", "Stuck."), ("ci", "fyi", long_fyi), ("ci", "fyi", "Same.")]
    messages += [("ci", "fyi", "Same."), *((f"w{n}", "result", "Done.") for n in range(6))]
    for number, (sender, kind, text) in enumerate(messages):
        hub.wire.post("a", text, fromAgent=sender, promptId=f"p{number}", **{"class": kind})
    async with attached(hub, "a", (100, 40)) as screen:
        await screen.sees("10 queued", "^g digest")
        await screen.press("ctrl+g")
        await screen.sees("inbox digest · 10 messages from 8 senders", "A digest of 10 messages")
        await screen.sees("Stuck.")
        shown = [
            "▾ 1 block",
            "db  Stuck.",
            "▸ 6 results  w0 1, w1 1",
            "3 FYIs",
            "ci  3 messages",
        ]
        places = [screen.text("transcript").index(text) for text in shown]
        assert places == sorted(places)
        await screen.open_row("ci  3 messages")
        await screen.sees("(×2)  Same.", "first line")
        assert "the very end" not in screen.text()
        await screen.open_row("first line")
        await screen.sees("promptId p1", "the very end")
        assert "the very end" not in hub.heard("a")[-1]


async def test_a_long_prompt_is_cut_short_until_it_is_opened(hub):
    turn(hub, "a", "line\n" * 12 + "last words", "say ok", fromAgent="you")
    async with attached(hub, "a", (80, 30)) as screen:
        await screen.sees("you · result", "70 characters")
        assert "last words" not in screen.text()
        await screen.open_row("70 characters")
        await screen.sees("last words")


async def test_a_failed_turn_says_why(hub):
    script(hub, "a", "fail the prompt is too long")
    hub.wire.post("a", "go")
    async with attached(hub, "a") as screen:
        await screen.sees("turn failed: the prompt is too long", pane="transcript")


async def test_escape_codes_and_markup_stay_text_everywhere(hub):
    markup = "[red]r[/] [@click=app.quit]c[/] <b>h</b> [/bad]"
    text = f"\x1b[2J\x1b]0;title\x07\x9b\N{RIGHT-TO-LEFT OVERRIDE}{markup}"
    call = tool_call("1", text, text, rawInput={"x": text})
    link = "say  &#x202e; [l](http://x/\x1b) \x1b"
    turn(hub, "a", text, call, f"say {text}", link, "say [31m.", fromAgent="[b]x[/b]")
    script(hub, "a", f"ask execute {text}")
    hub.wire.post("a", "go")
    async with attached(hub, "a", (200, 50)) as screen:
        await screen.sees(markup, pane="request")
        await screen.open_row(f"✓ {markup}")
        await screen.sees("[b]x[/b]", f"{markup} &#x202e;", "x: ␛[2J␛]0;title", pane="transcript")
        await screen.sees("[red]r[", pane="sidebar")
        assert screen.text().replace("\n", "").isprintable()
        styles = [seg.style for strip in screen.strips() for seg in strip if seg.style]
        assert not any(style.link or "@click" in style.meta for style in styles)


async def test_a_reply_and_the_news_of_a_child_are_marked_as_such(hub):
    async with attached(hub, "a", (120, 40)) as screen:
        hub.new("kid", parent="a")
        hub.connect(as_chat="a").post("kid", "demo:say done")
        await screen.sees("kid · result · reply at the end of its work")
        hub.call("_acpmux/kill", sessionId="kid")
        await screen.sees("! Your child chat kid was closed by the person.")
