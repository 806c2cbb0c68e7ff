"""What is read from a folder before Claude Code starts there."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from acpmuxd.agents import trust
from acpmuxd.agents.claude.launch import transcripts
from acpmuxd.agents.claude.launch.command_line import launch
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.repositories import harmless_settings
from acpmuxd.agents.translator import Setup
from tests.agents.claude.claude_rig import git, put

HOOKS = ".claude/hooks"


@pytest.fixture
def trusted(tmp_path):
    put(tmp_path / "trusted" / HOOKS / "check", "true")
    put(tmp_path / "trusted/.mcp.json", "{}")
    return tmp_path / "trusted"


@pytest.fixture
def copy(trusted):
    return shutil.copytree(trusted, trusted.with_name("copy"))


def plan(folder, home, trusted=None):
    setup = Setup(str(folder), [], [], None, None, None, trusted_folder=trusted and str(trusted))
    return launch(Harness("claude", ["claude"]), setup, {"HOME": str(home)})


def make_huge(path):
    path.touch()
    os.truncate(path, 2**40)


@pytest.mark.parametrize(
    "make",
    [
        os.mkfifo,
        make_huge,
        Path.touch,
        lambda path: path.symlink_to("/dev/zero"),
        lambda path: path.symlink_to("/"),
        lambda path: path.symlink_to("."),
    ],
)
def test_a_copy_with_anything_more_shares_no_trust(trusted, copy, make):
    assert trust.shares_trust(str(trusted), str(copy), (HOOKS,))
    make(copy / HOOKS / "more")
    assert not trust.shares_trust(str(trusted), str(copy), (HOOKS,))


def test_a_link_counts_as_what_it_leads_to(trusted, copy):
    for folder in (trusted, copy):
        put(folder / "script", folder.name)
        (folder / HOOKS / "link").symlink_to("../../script")
    assert not trust.shares_trust(str(trusted), str(copy), (HOOKS,))


@pytest.mark.parametrize("name", [".claude/settings.json", "CLAUDE.md", ".git"])
def test_a_fifo_in_the_folder_holds_up_no_start(tmp_path, trusted, copy, name):
    os.mkfifo(copy / name)
    assert any(name in each for each in plan(copy, tmp_path, trusted.parent / "other").left_out)


def test_trust_reaches_a_copy_and_a_subfolder_that_adds_no_settings(tmp_path, trusted, copy):
    (trusted / "sub").mkdir()
    for folder in (copy, trusted / "sub"):
        started = plan(folder, tmp_path, trusted)
        assert (started.left_out, started.argv[-1]) == ([], f"--project-config-root={trusted}")
        put(folder / ".claude/settings.local.json", "{}")
        assert ".claude/settings.local.json" in plan(folder, tmp_path, trusted).left_out


def test_two_folders_without_settings_share_no_trust(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
    assert "--setting-sources=user" in plan(tmp_path / "a", tmp_path, tmp_path / "b").argv


def test_the_persons_own_settings_are_not_called_left_out(tmp_path):
    for name in (".claude/settings.json", ".claude/CLAUDE.md", ".claude/skills/a", "src/a"):
        put(tmp_path / name, "{}")
    assert plan(tmp_path, tmp_path).left_out == plan(tmp_path / "src", tmp_path).left_out == []


def test_a_submodule_may_have_programs_of_its_own(tmp_path):
    (tmp_path / "inner").mkdir()
    git(tmp_path / "inner", "init")
    git(tmp_path / "inner", "commit", "--allow-empty", "-m", "First")
    git(tmp_path, "init")
    git(tmp_path, "add", "inner")
    assert plan(tmp_path, tmp_path).left_out == [".git/config"]


@pytest.mark.parametrize(
    ("config", "harmless"),
    [
        ('[core]\n\tbare = false\n[remote "origin"]\n\turl = git@host:a\n', True),
        ("[CORE]\nFsMonitor = x", False),
        ("[user][core]\nfsmonitor = x", False),
        ("[core] fsmonitor = x", False),
        ("[include]\npath = more", False),
        ("[core]\nbare = \\\n[user]\nfsmonitor = x", False),
    ],
)
def test_which_git_config_is_harmless(config, harmless):
    assert (harmless_settings(config) is not None) == harmless


def test_a_transcript_is_copied_where_it_cannot_be_linked(tmp_path, monkeypatch):
    def refuse(*paths):
        raise OSError("another file system")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    env, project = {"HOME": str(tmp_path)}, tmp_path / ".claude/projects/moved"
    setup = Setup("/", [], [], "old", None, None, context_folder=str(tmp_path / "contexts/a"))
    for context_id, text in (("old", "1"), ("new", "1"), ("new", "12")):
        setup = replace(setup, context_id=context_id)
        put(project / f"{context_id}.jsonl", text)
        transcripts.keep(setup, env)
    shutil.rmtree(tmp_path / ".claude")
    transcripts.restore(setup, env)
    assert (project / "new.jsonl").read_text() == "12"
    assert [path.name for path in tmp_path.glob("contexts/a/*/*")] == ["new.jsonl"]


@pytest.mark.parametrize(
    "change",
    [
        "config commit.gpgsign false",
        "config remote.origin.promisor true",
        "config core.hooksPath .husky/_",
        "sparse-checkout set src",
        "add data",
    ],
)
def test_an_ordinary_clone_runs_no_programs(tmp_path, change):
    git(tmp_path, "init")
    put(tmp_path / ".husky/_/pre-commit", "true")
    put(tmp_path / "data", "x" * 0o160000)
    git(tmp_path, *change.split())
    assert plan(tmp_path, tmp_path).left_out == []


@pytest.mark.parametrize(
    ("setting", "file", "text"),
    [
        ("core.hooksPath Hooks", "Hooks/post-index-change", "true"),
        ("core.hooksPath a;b", "a;b/post-index-change", "true"),
        ("remote.origin.promisor true", ".git/hooks/pre-auto-gc", "true"),
        ("extensions.worktreeConfig true", ".git/config.worktree", "[core]\nfsmonitor = x"),
    ],
)
def test_a_harmless_setting_can_lead_to_a_program(tmp_path, setting, file, text):
    git(tmp_path, "init")
    git(tmp_path, "config", *setting.split())
    put(tmp_path / file, text)
    assert plan(tmp_path, tmp_path).left_out == [".git/config"]


@pytest.mark.parametrize("version", "234")
def test_a_submodule_is_found_in_every_format_of_the_index(tmp_path, version):
    git(tmp_path, "init")
    for length in range(1, 10):
        put(tmp_path / ("a" * length), "x")
    git(tmp_path, "add", *(["--intent-to-add"] if version == "3" else []), ".")
    git(tmp_path, "update-index", "--index-version", version)
    assert plan(tmp_path, tmp_path).left_out == []
    git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},inner")
    assert plan(tmp_path, tmp_path).left_out == [".git/config"]
