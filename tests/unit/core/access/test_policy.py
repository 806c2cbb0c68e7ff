"""Which reads and edits a policy allows, on a real file system."""

import os

import pytest

from acpmuxd.core.access.call_paths import FileSystem
from acpmuxd.core.access.policy import decide


@pytest.fixture
def decision(tmp_path):
    """The project lies beside the hub's state, and has links that lead here and there."""
    for folder in ("project/src", "project/.git", "state", "other"):
        (tmp_path / folder).mkdir(parents=True)
    links = {"in": "src", "out": "../other", "git": ".git", "db": "../state/db", "loop": "../new"}
    for name, target in links.items():
        (tmp_path / "project" / name).symlink_to(target)
    files = FileSystem(os.path.realpath, (str(tmp_path / "state"),))

    def decision(kind, *paths, folder="project", **call):
        call |= {"kind": kind, "locations": [{"path": p.format(tmp_path)} for p in paths]}
        return decide("approve-edits", str(tmp_path / folder), call, False, files)

    return decision


@pytest.mark.parametrize("path", ["src/a.py", "{}/project/new/a.py", "in/a.py", "a:b"])
def test_an_edit_in_the_project_is_allowed(decision, path):
    assert decision("edit", path) == "allow"


@pytest.mark.parametrize(
    "path",
    [
        *("", ".", "{}/project", "{}/project/", "../other/a", "~/a", "a\0b", "file:///etc/motd"),
        *("out/a", "git/hooks/pre-commit", "loop", ".git/config", "opencode.json", "ssh://b/a"),
    ],
)
@pytest.mark.parametrize("kind", ["edit", "delete"])
def test_any_other_edit_is_left_to_the_person(decision, kind, path):
    assert decision(kind, path) == "ask"
    assert decision("move", "src/a.py", path) == "ask"


def test_an_edit_of_the_hubs_state_is_left_to_the_person_even_inside_the_folder(decision):
    assert decision("edit", "state/db", folder=".") == "ask"


@pytest.mark.parametrize("path", ["src/a.py", "/etc/motd", "{}/other", "src/**/*.py", "out/a"])
def test_other_reads_are_allowed_anywhere(decision, path):
    assert decision("read", path) == "allow"


@pytest.mark.parametrize(
    "path",
    [
        *("{}/state/db", "../state/db", "db", "file://{}/st%61te/db", "{}", "/", "{}/st*/db"),
        *("*/../../state/db", "~/.local/state/acpmux/acpmux.db", "/proc/1/environ"),
    ],
)
def test_a_read_that_may_reach_the_hubs_state_is_left_to_the_person(decision, tmp_path, path):
    assert decision("read", path) == "ask"
    assert decision("search", rawInput={"path": path.format(tmp_path)}) == "ask"


def test_a_search_that_names_no_path_covers_the_chats_folder(decision):
    assert (decision("search"), decision("search", folder=".")) == ("allow", "ask")


def test_a_command_is_no_read_whatever_kind_it_claims(decision):
    assert decision("read", "src/a.py", rawInput={"command": "cat src/a.py"}) == "ask"
