"""Work that an old hub began is finished by today's, with the demo agent."""

import pytest

from tests.support.chat_checks import asked
from tests.support.upgrade import check_upgrade_in_mid_turn, start_old_hub


@pytest.mark.parametrize("launcher", ["direct", "systemd"])
def test_a_turn_a_queue_a_request_and_a_task_outlast_an_upgrade(make_hub, launcher):
    hub = make_hub(launcher)
    start_old_hub(hub)
    hub.new("a")
    hub.wire.post("a", "demo:say begun \ndemo:run echo ran >> runs\ndemo:say , all done")
    asked(hub, "a")
    reply = check_upgrade_in_mid_turn(hub, lambda: "\n".join(hub.heard("a")))
    assert reply == "begun exit 0, all done"
    assert [entry["text"] for entry in hub.agent_log("a", "permission")] == ["allow_once"]
    assert sum("demo:run" in text for text in hub.heard("a")) == 1
