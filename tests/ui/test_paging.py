"""Long chats, and hubs that go away: every word once, in order, in bounded memory."""

import re

from acpmuxctl.transcript.window import MAX_ENTRIES
from tests.ui.driver import attached, script, tool_call, turn


def numbers(screen):
    lines = (line.text for line in screen.app.transcript.lines)
    return [int(n) for line in lines for n in re.findall(r"(?<!\S)\d+(?!\S)", line)]


async def read_through(screen, direction, last):
    """Every number that scrolling brings on screen. No screen may skip or repeat one."""
    seen = set()
    while True:
        await screen.settled()
        shown = numbers(screen)
        assert shown == list(range(shown[0], shown[-1] + 1))
        seen.update(shown)
        if last in shown:
            return seen
        screen.app.action_page(direction)


async def test_a_huge_reply_opens_at_its_end_and_pages_back_to_its_start(hub):
    turn(hub, "a", "count", "chunks 20000")
    async with attached(hub, "a", (160, 50)) as screen:
        await screen.sees("19999", pane="transcript")
        await screen.settled()
        assert screen.app.transcript.pager.window.first_seq > 15_000
        assert await read_through(screen, -1, last=0) == set(range(20_000))


async def test_the_window_stays_bounded_while_a_long_turn_is_read_both_ways(hub):
    total = 2 * MAX_ENTRIES
    turn(hub, "a", "work", *(tool_call(str(n), f"step {n}") for n in range(total)))
    async with attached(hub, "a", (80, 100)) as screen:
        await screen.sees(f"step {total - 1}")
        pager = screen.app.transcript.pager
        assert await read_through(screen, -1, last=0) == set(range(total))
        assert len(pager.window.entries) <= MAX_ENTRIES
        assert pager.window.has_later
        turn(hub, "a", "more", tool_call("late", f"step {total}"))
        assert await read_through(screen, 1, last=total) == set(range(total + 1))
        assert len(pager.window.entries) <= MAX_ENTRIES
        await screen.press("ctrl+t", "home")
        await screen.sees("▌ work", "step 0")
        await screen.press("end")
        await screen.sees(f"step {total}")


async def test_the_arrow_keys_visit_every_row_that_opens(hub):
    turn(hub, "a", "work", *(tool_call(str(n), f"step {n}") for n in range(30)))
    async with attached(hub, "a") as screen:
        await screen.sees("step 29")
        await screen.press("ctrl+t")
        visited = []
        for direction in [-1] * 29 + [1] * 29:
            screen.app.transcript.action_step(direction)
            visited.append(int(screen.line_at_cursor().split()[-1]))
        assert visited == [*range(28, -1, -1), *range(1, 30)]


async def test_reading_is_not_disturbed_by_what_streams_in(hub):
    turn(hub, "a", "count", "chunks 2000")
    async with attached(hub, "a") as screen:
        await screen.sees("1999")
        await screen.press("pageup")
        await screen.settled()
        before = screen.text("transcript")
        assert "more below" in before
        turn(hub, "a", "more", "chunks 3000", "say the end")
        await screen.until(lambda: screen.app.transcript.pager.window.newest > 5000)
        await screen.settled()
        assert screen.text("transcript") == before
        await screen.press("ctrl+t", "end")
        await screen.sees("the end", pane="transcript")


async def test_a_page_that_starts_inside_a_code_block_still_draws_it_as_code(hub):
    code = [f"say __x{number}__\n" for number in range(400)]
    turn(hub, "a", "go", "say ```\n", *code, "say ```\n\n**after**")
    async with attached(hub, "a") as screen:
        await screen.sees("  __x399__", "after", pane="transcript")
        assert "**" not in screen.text("transcript")


async def test_a_page_that_starts_inside_a_quiet_turn_still_draws_one_line(hub):
    turn(hub, "a", "earlier")
    script(hub, "a", *(tool_call(str(n), "step") for n in range(MAX_ENTRIES + 500)), "say Fine.")
    hub.start_task("true", "a", description="Lint")
    hub.until("a", "turn_result", quiet=True)
    async with attached(hub, "a", (120, 24)) as screen:
        await screen.sees("echo: earlier", "quiet turn: Fine.", "Lint (exit 0)", pane="transcript")
        assert "step" not in screen.text()


async def test_a_restart_in_mid_reply_leaves_no_gap_or_repeat_and_sends_a_prompt_once(hub):
    gate = hub.root / "gate"
    rest = [f"say {number} " for number in range(50, 100)]
    script(hub, "a", "chunks 50", f"wait {gate}", *rest)
    hub.wire.post("a", "count")
    async with attached(hub, "a") as screen:
        await screen.sees("49", pane="transcript")
        hub.stop()
        await screen.sees("Reconnecting")
        gate.touch()
        await screen.press(*"hi", "enter")
        hub.start()
        await screen.sees("echo: hi", pane="transcript")
        assert numbers(screen) == list(range(100))
        assert hub.heard("a") == ["count", "hi"]
        assert not hub.idle("a")["unread"]
        hub.new("later")
        await screen.sees("later", pane="sidebar")
        await screen.loses("Reconnecting")
