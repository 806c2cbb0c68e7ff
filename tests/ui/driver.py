"""The real UI on a screen in memory, and the means to tell its agents what to do."""

import asyncio
import json
import os
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

from acpmuxctl.rpc.async_client import AsyncClient
from acpmuxctl.ui.app import AttachApp
from tests.support.wire import PATIENCE

_ARGV = [sys.executable, "-I", "-S", str(Path(__file__).with_name("scripted_agent.py"))]
SCRIPTED_DEMO = f"[harness.demo]\nargv = {json.dumps(_ARGV)}\n"


def script(hub, chat, *directives):
    """For the chat's next turn. A dict is an ACP update."""
    lines = [f"update {json.dumps(d)}" if isinstance(d, dict) else d for d in directives]
    text = "\n".join("demo:" + line.replace("\n", "\\n") for line in lines)
    (hub.faults / f"script-{chat}").write_text(text)


def turn(hub, chat, prompt, *directives, **options):
    if directives:
        script(hub, chat, *directives)
    hub.wire.prompt(chat, prompt, **options)


def viewers(hub, chat):
    """How many clients have it on screen, as far as the hub knows."""
    return hub.probe("chats.viewer_count", chat=chat)


def tool_call(call_id, title, output="", status="completed", **fields):
    content = [{"type": "content", "content": {"type": "text", "text": output}}] * bool(output)
    call = {"toolCallId": call_id, "title": title, "status": status, "content": content}
    return {"sessionUpdate": "tool_call", **call, **fields}


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.press = app, pilot, pilot.press

    def strips(self):
        return self.app.screen._compositor.render_strips()

    def lines(self, pane=None):
        region = self.app.query_one(f"#{pane}").region if pane else self.app.screen.region
        strips = self.strips()[region.y : region.bottom]
        return [strip.crop(region.x, region.right).text.rstrip() for strip in strips]

    def text(self, pane=None):
        return "\n".join(self.lines(pane))

    def line_at_cursor(self):
        return next(strip.text for strip in self.app.transcript.lines if _is_reversed(strip))

    async def until(self, check):
        deadline = time.monotonic() + PATIENCE
        while not check():
            assert time.monotonic() < deadline, f"gave up waiting, at:\n{self.text()}"
            await asyncio.sleep(0.01)

    async def sees(self, *texts, pane=None):
        await self.until(lambda: all(text in self.text(pane) for text in texts))

    async def loses(self, text, pane=None):
        await self.until(lambda: text not in self.text(pane))

    async def settled(self):
        """Waits until no page is on its way, and the last one is drawn."""
        view = self.app.transcript
        while True:
            await self.until(lambda: not view.pager.is_busy)
            view.redraw()
            if not view.pager.is_busy:
                return

    def keys(self, *keys):
        """As a burst, without the pilot's long wait for calm after each."""
        for key in keys:
            self.app.simulate_key(key)

    async def type(self, text):
        await self.press(*text)

    async def click(self, text):
        await self.sees(text)
        y = next(y for y, line in enumerate(self.lines()) if text in line)
        await self.pilot.click(offset=(self.lines()[y].index(text), y))

    async def open_row(self, text):
        """By keyboard alone."""
        await self.sees(text, pane="transcript")
        await self.press("ctrl+t")
        view = self.app.transcript

        def row_of(check):
            return next(n for n, strip in enumerate(view.lines) if check(strip))

        while distance := row_of(lambda strip: text in strip.text) - row_of(_is_reversed):
            await self.press("down" if distance > 0 else "up")
        await self.press("enter")


def _is_reversed(strip):
    return any(segment.style and segment.style.reverse for segment in strip)


@asynccontextmanager
async def attached(hub, name=None, size=(80, 24)):
    with mock.patch.dict(os.environ, hub.env, clear=True):
        async with AsyncClient() as client:
            first = await client.call("_acpmux/info", sessionId=name) if name else None
            app = AttachApp(client, first)
            async with app.run_test(size=size) as pilot:
                screen = Screen(app, pilot)
                await screen.sees(" chat", pane="sidebar")
                yield screen
