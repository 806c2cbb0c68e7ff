import os
import sys

import pytest

from acpmuxd.common.errors import Refusal
from acpmuxd.process.supervisor import Supervisor


@pytest.mark.parametrize(
    ("choice", "run_by_systemd", "missing", "chosen", "why"),
    [
        ("auto", False, None, "systemd", "is running"),
        ("auto", False, "bus", "direct", "no user bus"),
        ("auto", False, "gi", "direct", "PyGObject"),
        ("direct", False, None, "direct", "config"),
        ("direct", True, None, "systemd", "run by systemd"),
        ("systemd", False, "bus", "unavailable", "no user bus"),
        ("auto", True, "bus", "unavailable", "no user bus"),
        ("auto", True, "gi", "unavailable", "PyGObject"),
    ],
)
async def test_the_launcher_is_chosen_with_a_reason(
    monkeypatch, tmp_path, choice, run_by_systemd, missing, chosen, why
):
    assert os.environ.get("ACPMUX_TEST_PRIVATE_SYSTEMD"), "run under tests/support/with-systemd"
    if missing == "bus":
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    if missing == "gi":
        monkeypatch.setitem(sys.modules, "gi.repository", None)
    supervisor = Supervisor(choice, run_by_systemd, None)
    await supervisor.open()
    try:
        assert supervisor.launcher == chosen
        assert why in supervisor.why
        if chosen == "unavailable":
            with pytest.raises(Refusal, match=why) as refused:
                await supervisor.check()
            assert refused.value.reason == "launcher.unavailable"
        else:
            await supervisor.check()
    finally:
        supervisor.close()
