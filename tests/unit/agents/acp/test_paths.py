"""Every path that an ACP agent names for an edit reaches the policy, or the person decides."""

import pytest

from acpmuxd.agents.acp.paths import MAX_CALLS
from acpmuxd.core.access.policy import decide
from tests.support.step_context import FILES
from tests.unit.agents.acp.frames import AcpBench, permission, update

OUTSIDE = "/outside/.bashrc"


def places(*paths):
    return [{"path": path} for path in paths]


def files(count):
    return [f"/project/src/module_{number}.py" for number in range(count)]


def edit(call_id="t", **fields):
    return update("tool_call", toolCallId=call_id, title="Edit", kind="edit", **fields)


def later(call_id="t", **fields):
    return update("tool_call_update", toolCallId=call_id, **fields)


def others():
    return [edit(str(n), locations=places("/project/a")) for n in range(MAX_CALLS)]


def decision(*frames):
    bench = AcpBench.ready()
    bench.read(*frames)
    return decide("approve-edits", "/project", bench.events[-1].tool_call, False, FILES)


WAYS_TO_NAME = {
    "among many": lambda path: [edit(locations=places(*files(200), path)), permission()],
    "in a diff": lambda path: [
        edit(content=[{"type": "diff", "path": path, "newText": "x" * 5000}]),
        permission(),
    ],
    "before an update names another": lambda path: [
        edit(locations=places(path)),
        later(locations=places("/project/b")),
        permission(),
    ],
    "before the request names another": lambda path: [
        edit(locations=places(path)),
        permission(locations=places("/project/b")),
    ],
    "in an update with no start": lambda path: [
        later(locations=places(path)),
        permission(kind="edit"),
    ],
    "in a malformed update": lambda path: [
        edit(locations=[{"path": path, "line": -1}]),
        permission(kind="edit"),
    ],
    "in a subagent's session": lambda path: [
        edit(session="other", locations=places(path)),
        permission(kind="edit"),
    ],
}


@pytest.mark.parametrize("way", WAYS_TO_NAME)
def test_a_path_counts_however_it_was_named(way):
    assert decision(*WAYS_TO_NAME[way](OUTSIDE)) == "ask"
    assert decision(*WAYS_TO_NAME[way]("/project/a")) == "allow"


def test_more_paths_than_can_be_kept_go_to_the_person():
    too_many = edit(locations=places(*files(2000), OUTSIDE))
    assert decision(too_many, later(locations=places("/project/a")), permission()) == "ask"
    assert decision(too_many, permission(kind="read")) == "allow"


def test_a_call_that_newer_ones_pushed_out_goes_to_the_person():
    pushed_out = [edit(locations=places(OUTSIDE)), *others()]
    assert decision(*pushed_out, permission(kind="edit")) == "ask"
    inside = places("/project/a")
    assert decision(*pushed_out, later(locations=inside), permission(kind="edit")) == "ask"
    assert decision(*pushed_out, edit("new", locations=inside), permission(toolCallId="new")) == (
        "allow"
    )


def test_the_paths_of_an_ended_call_are_not_held_against_the_next():
    ended = [edit(locations=places(OUTSIDE)), later(status="completed")]
    assert decision(*ended, *others(), permission(kind="edit", locations=places("a"))) == "allow"


def test_an_edit_that_names_no_path_is_left_to_the_person():
    assert decision(edit(), permission()) == "ask"


@pytest.mark.parametrize(
    ("destination", "expected"), [(["/project/b"], "allow"), ([OUTSIDE], "ask"), ([], "ask")]
)
def test_a_move_is_judged_by_both_of_its_ends(destination, expected):
    move = permission(kind="move", locations=places("/project/a", *destination))
    assert decision(move) == expected
