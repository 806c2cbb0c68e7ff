"""Claude Code's modes, models, hooks and unreadable lines, frame by frame."""

import json
from dataclasses import replace

import pytest

from acpmuxd.agents.claude.settings import is_offered
from acpmuxd.core.agent.commands import Configure
from acpmuxd.core.agent.events import Configured, ModeReported, Ready, StartFailed, TurnEnded
from tests.unit.agents.claude.frames import (
    HANDSHAKE,
    INIT,
    ClaudeBench,
    can_use,
    control,
    lifecycle,
    result,
    system,
    tool_use,
)

WIDE = "bypassPermissions"


def hook(name, mode="default", cwd="/", **arguments):
    fields = {"tool_name": name, "tool_input": arguments, "permission_mode": mode, "cwd": cwd}
    return control("hook_callback", input=fields)


def refusal(bench, subtype):
    frame = bench.response(subtype)
    frame["response"] |= {"subtype": "error", "error": "no"}
    return frame


@pytest.mark.parametrize(
    "frame",
    [INIT | {"permissionMode": WIDE}, system("status", permissionMode=WIDE), hook("X", WIDE)],
)
def test_a_mode_is_reported_once_from_any_frame(frame):
    bench = ClaudeBench.ready()
    bench.read(frame, frame)
    assert bench.all(ModeReported | Configured) == [ModeReported(WIDE)]
    assert bench.all(Ready)[0].mode == "default"


def test_a_mode_that_arrives_during_a_refused_change_is_reported():
    bench = ClaudeBench.ready()
    bench.run_command(Configure(mode="plan", key="k"))
    bench.read(system("status", permissionMode=WIDE))
    answer, report = bench.read(refusal(bench, "set_permission_mode"))
    assert (answer.key, answer.mode, report) == ("k", None, ModeReported(WIDE))


def test_pipelined_changes_each_get_their_own_answer():
    bench = ClaudeBench.ready()
    bench.run_command(Configure("a", key="first"))
    first = bench.response("set_model")
    bench.run_command(Configure("b", key="second"))
    answers = bench.read(refusal(bench, "set_model"), first)
    assert [(answer.key, answer.model) for answer in answers] == [("second", None), ("first", "a")]


def test_a_claude_code_that_stays_in_a_wider_mode_is_never_ready():
    bench = ClaudeBench()
    bench.answer("initialize", **HANDSHAKE["initialize"] | {"current_permission_mode": WIDE})
    for subtype in ("apply_flag_settings", "get_hooks_listing", "set_permission_mode"):
        bench.answer(subtype)
    [event] = bench.answer("mcp_set_servers")
    assert WIDE in event.failure.message


@pytest.mark.parametrize("failing", ["initialize", "apply_flag_settings", "get_hooks_listing"])
def test_hooks_that_cannot_be_confirmed_fail_the_start(failing):
    bench = ClaudeBench()
    for subtype in list(HANDSHAKE)[: list(HANDSHAKE).index(failing)]:
        bench.answer(subtype, **HANDSHAKE[subtype])
    if failing == "initialize":
        bench.answer(failing, claude_code_version="2.1.358")
    else:
        bench.read(refusal(bench, failing))
    [event] = bench.all(Ready | StartFailed)
    assert "hooks" in event.failure.message


@pytest.mark.parametrize(
    ("model", "offered"),
    [
        ("sonnet[1m]", True),
        ("my-gateway", True),
        ("us.anthropic.claude-sonnet-4-5-v1:0", True),
        ("bogus", False),
        ("claude-bogus", False),
        ("sonet", False),
    ],
)
def test_which_models_are_offered(model, offered):
    assert is_offered(model, {"sonnet": "claude-sonnet-5", "custom": "my-gateway"}) == offered


@pytest.mark.parametrize(
    ("folder", "command", "asks"),
    [
        ("/home/me", "ls -la", False),
        ("/home/me", "cat notes", False),
        ("/home/me", "cat .sta'te'/db", True),
        ("/home/me", "cat .s*/db", True),
        ("/home/me", "cat {.state,x}/db", True),
        ("/home/me", "grep -r KEY", True),
        ("/home/me", "ls; grep -r KEY", True),
        ("/home/me", "echo $(<.state/db)", True),
        ("/home/me/src", "grep -r KEY . | head", False),
        ("/home/me/src", "git commit -m 'Mend a / b'", False),
        ("/home/me/src", "strings ../.state/db", True),
        ("/home/me/src", "od </home/me/.st*/db", True),
        ("/home/me/src", "grep --file=/home/me/.state/db x", True),
        ("/home/me/src", "grep -R KEY", True),
        ("/home/me/src", "cat /proc/1/environ", True),
    ],
)
def test_which_commands_may_read_the_hubs_files(folder, command, asks):
    bench = ClaudeBench.ready()
    bench.setup = replace(bench.setup, cwd=folder, private_paths=("/home/me/.state",))
    bench.read(hook("Bash", cwd=folder, command=command))
    assert bool(bench.sent[-1]["response"]["response"]) == asks


def skip(bench, frame):
    line = json.dumps(frame).encode()
    bench.sent.clear()
    return bench._call(lambda translator: translator.refuse_unreadable(line[:4096], line[-4096:]))


HUGE = {"request_id": "decoy", "type": "result", "text": "x" * 10_000, "n": float("nan")}


@pytest.mark.parametrize("id_is_last", [False, True])
@pytest.mark.parametrize(
    ("frame", "word"), [(can_use("Write", HUGE), "deny"), (hook("Write", **HUGE), "block")]
)
def test_an_unreadable_request_is_refused(frame, word, id_is_last):
    if id_is_last:
        frame = {key: frame[key] for key in ("type", "request", "request_id")}
    bench = ClaudeBench.ready()
    skip(bench, frame)
    [answer] = bench.sent
    assert answer["response"]["request_id"] == "r"
    assert word in answer["response"]["response"].values()


def test_only_an_unreadable_result_ends_the_turn():
    bench = ClaudeBench.ready()
    bench.read(lifecycle(bench.prompt(), "started"), INIT)
    assert (skip(bench, tool_use("Write", **HUGE)), bench.sent) == ([], [])
    assert skip(bench, {"permission_denials": [HUGE]} | result()) == [TurnEnded("end_turn")]
