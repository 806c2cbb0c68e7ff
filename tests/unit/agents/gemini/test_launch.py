"""The policy files with which Gemini CLI is launched while it must ask about every command."""

import tomllib
from pathlib import Path

import pytest

from acpmuxd.agents.gemini import policy
from acpmuxd.agents.gemini.launch import launch
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import Setup
from acpmuxd.common.errors import Refusal

ALLOW = {"toolName": policy.SHELL, "commandPrefix": ["git"], "decision": "allow", "priority": 7}


def rules_in_reading_order(folder, *arguments):
    setup = Setup(
        str(folder), [], ["x"], None, None, None, True, True, context_folder=str(folder / "kept")
    )
    argv = launch(Harness("acp", ["gemini", *arguments]), setup, {"HOME": str(folder)}).argv
    files = [Path(folder, word.removeprefix("--policy=")) for word in argv if ".toml" in word]
    return [rule for file in files for rule in tomllib.loads(file.read_text())["rule"]]


@pytest.mark.parametrize("arguments", [["--policy", "own.toml"], ["--policy=own.toml"]])
def test_an_allow_rule_on_the_command_line_is_shadowed(tmp_path, arguments):
    (tmp_path / "own.toml").write_text(policy.as_toml([ALLOW]))
    rules = rules_in_reading_order(tmp_path, *arguments)
    found = [(rule["decision"], rule["priority"]) for rule in rules]
    assert found == [("ask_user", 7), ("allow", 7), ("ask_user", 0)]


def test_allowed_tools_on_the_command_line_are_shadowed(tmp_path):
    rules = rules_in_reading_order(tmp_path, "--allowed-tools", "ShellTool(git log),write_file")
    found = [(rule["toolName"], rule.get("commandPrefix"), rule["decision"]) for rule in rules[:2]]
    assert found == [(policy.SHELL, "git log", "ask_user"), ("write_file", None, "ask_user")]


def test_rules_that_cannot_be_read_start_no_agent(tmp_path):
    (tmp_path / "own.toml").write_text("[[rule")
    with pytest.raises(Refusal, match=r"own\.toml"):
        rules_in_reading_order(tmp_path, "--policy=own.toml")


def test_a_rule_for_the_mode_that_never_asks_is_left_alone():
    assert policy.shadows([ALLOW | {"modes": ["yolo"]}]) == []


def test_a_rule_is_written_as_it_was_read():
    rule = ALLOW | {"argsPattern": '\\x00"é😀\n\x7f', "toolAnnotations": {"read only": True}}
    assert tomllib.loads(policy.as_toml([rule])) == {"rule": [rule]}
