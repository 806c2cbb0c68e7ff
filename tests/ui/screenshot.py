"""Makes docs/attach.svg from a real hub with demo agents: python -m tests.ui.screenshot"""

import asyncio
import io
import json
import re
import tempfile
from contextlib import closing
from pathlib import Path

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme

from tests.support.hub import Hub
from tests.ui.driver import SCRIPTED_DEMO, attached, script, tool_call, turn

SIZE = (130, 38)
PICTURE = Path(__file__).parents[2] / "docs" / "attach.svg"


def terminal_theme(background, foreground, colours):
    back, fore, *rest = (
        tuple(bytes.fromhex(c)) for c in (background, foreground, *colours.split())
    )
    return TerminalTheme(back, fore, rest[:8], rest[8:] + rest[1:8])


DARK = terminal_theme(
    "15181e", "dde1e8", "15181e f27983 7fd08a e5c07b 6cb2f7 cf9bf0 62c9d4 dde1e8 4b5263"
)

# Rich's own frame loads its font from another host.
_FRAME = """<svg viewBox="0 0 {width} {height}" xml:space="preserve" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: 20.26px "DejaVu Sans Mono", Menlo, Consolas, monospace }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""

_WORKERS = {
    "api": "Rate limiter merged; 214 tests pass.",
    "auth": "Token refresh no longer races.",
    "billing": "Invoices match to the cent.",
    "deps": "3 upgrades, none breaking.",
    "docs": "The upgrade guide is written.",
    "e2e": "Checkout flow is green.",
    "frontend": "Bundle is 18% smaller.",
    "infra": "Staging is on the new cluster.",
    "migrate": "Dry run took 41 s.",
    "perf": "p99 went from 180 to 95 ms.",
    "review": "Two comments on the limiter.",
    "search": "Reindexed 2.1M documents.",
}
_PLAN = """Two things still block the 2.4 release. **The rest can ship.**

| chat | blocked on | next step |
|---|---|---|
| `migrate` | a lock on `orders` | build the index concurrently |
| `infra` | the staging deploy | waits for your approval |
"""


def as_svg(renderable, width, theme=DARK):
    console = Console(width=width, file=io.StringIO(), record=True, color_system="truecolor")
    console.print(renderable, end="")
    svg = console.export_svg(
        title="acpmuxctl attach", theme=theme, code_format=_FRAME, unique_id="t"
    )
    svg = re.sub(r' clip-path="[^"]*"|<text[^>]*>(&#160;|\n)*</text>', "", svg)
    return svg.replace("&#160;", "\N{NO-BREAK SPACE}")


def _fill_inbox(hub):
    def report(sender, kind, text):
        hub.wire.post("lead", text, fromAgent=sender, **{"class": kind})

    report("migrate", "block", "The new index locks orders for 41 s. I stopped before prod.")
    report("review", "question", "Should the limiter fail open when Redis is down?")
    for number in range(283):
        sender = list(_WORKERS)[number * number % 37 % len(_WORKERS)]
        report(sender, "fyi" if number % 4 else "result", f"{_WORKERS[sender]} ({number})")


def stage(hub):
    """A coordinator and its workers, in the middle of a day."""
    never = f"wait {hub.root / 'never'}"
    for name, reply in _WORKERS.items():
        hub.new(name)
        turn(hub, name, "Go on.", f"say {reply}")
    for name in ("api", "e2e", "perf", "search"):
        script(hub, name, never)
        hub.wire.post(name, _WORKERS[name])
    for number in range(3):
        hub.wire.post("e2e", f"Please rerun shard {number}.", fromAgent="api")
    for name in ("docs", "review"):
        script(hub, name, f"say {_WORKERS[name]}")
        hub.wire.post(name, "Go on.")
    script(hub, "infra", "run kubectl apply -f staging/")
    hub.wire.post("infra", "Deploy to staging.")

    hub.new("lead", policy="approve-all")
    read = tool_call("1", "Read the release checklist", "12 items, 9 done")
    turn(hub, "lead", "Get 2.4 ready to ship. Tell me only what blocks it.", read, "say On it.")
    hub.start_task("sleep 600", "lead", description="Soak test", notify=False)
    script(hub, "lead", "say Nothing new for you yet.")
    hub.start_task("true", "lead", description="Build")
    hub.until("lead", "turn_result", quiet=True)

    gate = hub.root / "gate"
    script(hub, "lead", f"wait {gate}", "say One flaky test; I asked `e2e` to rerun it.")
    hub.start_task("exit 1", "lead", description="Integration tests")
    hub.until("lead", "turn_started", nth=3)
    _fill_inbox(hub)
    send = {"to": "migrate", "text": "Use CREATE INDEX CONCURRENTLY."}
    send["description"] = "Unblock the migration"
    script(hub, "lead", f"call send {json.dumps(send)}", f"say {_PLAN}")
    script(hub, "migrate", never)
    gate.touch()
    hub.until("lead", "turn_result", nth=4)


async def picture(hub):
    async with attached(hub, "lead", SIZE) as screen:
        await screen.sees("I stopped before prod", "Redis is down", "waits for your approval")
        await screen.type("Approve the deploy once e2e is green")
        segments = []
        for strip in screen.strips():
            segments += [*strip.simplify(), Segment.line()]
        return as_svg(Segments(segments), SIZE[0])


def main():
    with tempfile.TemporaryDirectory(prefix="acpmux-") as root, closing(Hub(root)) as hub:
        hub.configure(SCRIPTED_DEMO)
        stage(hub.start())
        PICTURE.write_text(asyncio.run(picture(hub)))


if __name__ == "__main__":
    main()
