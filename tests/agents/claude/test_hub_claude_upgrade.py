"""A turn of the real Claude Code goes on from the translator's state that an old hub saved."""

import pytest

from tests.agents.driver import tool
from tests.agents.hub_rig import script
from tests.support.chat_checks import asked
from tests.support.real_agents import harness_config
from tests.support.upgrade import check_upgrade_in_mid_turn, start_old_hub


@pytest.mark.parametrize("waits_for", ["the person", "the model"])
def test_a_turn_a_queue_and_a_task_outlast_an_upgrade(make_hub, model, waits_for):
    hub = make_hub()
    gate = hub.root / "gate"
    hub.configure(harness_config("claude", hub.root / "agent-home", model.url))
    start_old_hub(hub)
    hub.new("a", harness="claude")
    call = tool("Bash", command="echo ran >> runs")
    hub.wire.post("a", script(f"mock:until {gate}", call, "mock:say all done"))
    model.wait_for_input("mock:until")
    if waits_for == "the person":
        gate.touch()
        asked(hub, "a")
    assert check_upgrade_in_mid_turn(hub, model.last_input, gate.touch) == "all done"
    assert model.last_input().count("mock:say all done") == 1
