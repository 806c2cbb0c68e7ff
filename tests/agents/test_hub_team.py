"""A real lead and real workers that never call `send`, with and without kills of the hub.

ACPMUX_TEST_EACH_BOUNDARY=1 gives each boundary a run of its own.
"""

import itertools
import json
import os
import shlex
import sys
from contextlib import suppress

import pytest

from tests.agents.hub_rig import script
from tests.support.hub import eventually
from tests.support.mock_model import history_of, is_side_call
from tests.support.real_agents import harness_config

POINTS = (
    *(
        "commit",
        "sync to disk",
        "publish summary",
        "write to agent",
        "wake runner",
        "write to client",
    ),
    *("supervise job", "write spec", "direct launch", "ping outcome"),
)
BOUNDARIES = list(itertools.product(POINTS, ("after", "before")))
RUNS = {"no kill": [], "kills": BOUNDARIES}
if os.environ.get("ACPMUX_TEST_EACH_BOUNDARY"):
    RUNS = {" ".join(boundary): [boundary] for boundary in BOUNDARIES}
OUTCOMES = ("Outcome of Claude", "Outcome of Codex")


def tool(name, /, **arguments):
    return f"mock:tool {name} {json.dumps(arguments)}"


def lead_script():
    ask = [sys.executable, "-m", "acpmuxctl", "send", "lead", "--no-wait", "--class", "question"]
    question = shlex.join([*ask, "Which colour?\nmock:say Use blue"])
    asker = script(
        "Paint it.", tool("Bash", command=question), "mock:say I asked", f"mock:say {OUTCOMES[0]}"
    )
    return script(
        tool("mcp__acpmux__new", name="asker", prompt=asker),
        tool("mcp__acpmux__new", name="coder", harness="codex", prompt=f"mock:say {OUTCOMES[1]}"),
        "mock:say Both are started",
    )


def replies_read_by(model, opening, but=None):
    """The hub's replies in the newest request of the conversation that opens with this text."""
    bodies = (body for body in reversed(model.answered) if not is_side_call(body))
    for history in map(history_of, bodies):
        texts = [json.dumps(entry) for entry in history if entry.get("role") == "user"]
        if opening in (start := "".join(texts[:2])) and not (but and but in start):
            parts = "".join(texts).split("[message from ")[1:]
            return [part for part in parts if "promptId reply-" in part.partition("]")[0]]
    return []


@pytest.mark.timeout(300)
@pytest.mark.parametrize("run", RUNS)
def test_the_lead_hears_each_outcome_once_and_only_it_calls_the_person(
    make_hub, model, record_property, run
):
    hub = make_hub()
    homes = {name: hub.root / name for name in ("claude", "codex")}
    hub.configure("".join(harness_config(name, home, model.url) for name, home in homes.items()))
    hub.start().new("lead", harness="claude", policy="approve-all")
    hub.wire.post("lead", f"Lead the night.\n{lead_script()}")

    def has_heard_both():
        return len(replies_read_by(model, "Lead the night.")) >= 2

    kills = 0
    for point, side in itertools.cycle(RUNS[run]):
        with suppress(ConnectionError):
            hub.arm("crashes.die_at", point=point, side=side, spared=kills % 2)
        # A boundary that does not come soon gives way to the next.
        polls = itertools.count()
        is_over = eventually(
            lambda polls=polls: (
                (hub.process.poll() and "died")
                or (has_heard_both() and "done")
                or (len(RUNS[run]) > 1 and next(polls) > 30 and "late")
            )
        )
        kills += is_over == "died"
        hub.restart()
        if is_over == "done":
            break
    eventually(has_heard_both, "both outcomes")
    hub.connect(as_chat="coder").call("_acpmux/wait", sessionId="lead", settled=True)

    assert kills or run != "kills"
    record_property("kills", kills)
    heard = replies_read_by(model, "Lead the night.")
    assert [sum(outcome in reply for reply in heard) for outcome in OUTCOMES] == [1, 1]
    assert len(heard) == 2
    (answer,) = replies_read_by(model, "Paint it.", but="Lead the night.")
    assert ("in reply to" in answer, "Use blue" in answer) == (True, True)
    assert {ping.split("|")[1] for ping in hub.pings()} == {"lead"}
    assert [hub.info(name)["unread"] for name in ("lead", "asker", "coder")] == [True, False, False]
