"""The parser, and what the client does before it talks to a hub."""

import argparse
import gettext
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from acpmuxctl.grammar.parser import build_parser, load_handler, parse
from acpmuxctl.grammar.session import RECORD_KINDS
from acpmuxd.agents.acp.validate import UPDATES
from acpmuxd.agents.harnesses import BUILT_IN
from acpmuxd.protocol.records import RECORDS


def every_parser(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from every_parser(child)


def test_every_command_has_a_handler_help_and_a_place_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    for parser in every_parser(build_parser()):
        assert parser.format_help()
        assert all(a.help or a.choices for a in parser._actions), parser.prog
        assert parser.prog.split()[-1] in manual
        if handler := parser.get_default("handler"):
            assert callable(load_handler(handler))


def test_every_help_screen_is_clean():
    for parser in every_parser(build_parser()):
        assert not re.search(r"\bNone\b|==SUPPRESS==|%\(", parser.format_help()), parser.prog


def test_no_private_part_of_argparse_is_patched_or_overridden():
    assert argparse._ is gettext.gettext
    parser = build_parser()
    for ours in (type(parser), parser.formatter_class):
        assert [name for name in vars(ours) if re.fullmatch(r"_[a-z_]*[a-z]", name)] == []


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["sned"], "did you mean send?"),
        (["-H", "sned", "session", "tial", "a"], "no command 'tial'; did you mean tail?"),
        (["session", "queue", "a", "it's"], 'no command "it\'s"; use list'),
        (["list"], "did you mean ls?"),
        (["daemon", "start"], "any command that needs the hub starts it"),
        (["daemon", "restart"], "run `acpmuxctl daemon stop`"),
        (["tail", "lead"], "did you mean `session tail`?"),
        (["allow", "lead"], "did you mean `session allow`?"),
        (["bg", "list", "--state", "failed"], "use queued, running, exited, killed"),
        (["send", "lead", "hello", "there"], "Quote the prompt"),
        (["bg", "start", "--wait", "ls", "-l"], "Put `--` before"),
        (["bg", "start", "--wiat", "--", "ls"], "--wiat\n  See `acpmuxctl bg start --help`"),
        (["send", "a", "x", "--fast"], "--fast\n  See `acpmuxctl send --help`"),
        (["session", "tail", "a", "--kind", "foo"], "there is no 'foo'; use user_message"),
        (["send", "a"], "required: TEXT"),
        (["send", "a", " "], "the prompt is empty"),
        (["send", "a", "x", "--timeout", "soon"], "is not a time"),
        (["usage", "--since", "last night"], "is not a time such as 90m"),
        (["new", "--policy", "aprove-all"], "did you mean approve-all?"),
        (["session", "set", "a"], "nothing to set"),
        (["bg", "start", "git", "log", "--", "file"], "comes before `--`"),
        (["bg", "start", "--memory-max", "lots", "true"], "is not a size"),
        (["acp", "--peer-name", "x"], "--origin peer"),
        (["-H=-oProxyCommand=true", "ls"], "is not a host"),
        (["-H", "a,,b", "ls"], "is not a host"),
        (["-H", "a;b", "ls"], "is not a host"),
        (["-H", "a,b", "last", "x"], "takes one host"),
        (["-H", "a", "install"], "does not take -H"),
    ],
)
def test_wrong_usage_is_explained_and_starts_no_hub(make_hub, args, complaint):
    hub = make_hub()
    done = hub.cli(*args, check=False, env={"PATH": str(hub.work)})
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr
    assert not hub.socket.exists()


def test_the_grammar_knows_every_kind_of_record_and_every_built_in_harness(make_hub):
    assert set(RECORD_KINDS) == {*RECORDS, *UPDATES}
    said = make_hub().cli("new", "--help").stdout
    assert [name for name in BUILT_IN if name not in said] == []


def test_a_usage_error_is_json_when_json_was_asked_for(make_hub):
    done = make_hub().cli("send", "--json", check=False)
    assert json.loads(done.stderr)["data"]["reason"] == "client.usage"


def test_json_counts_anywhere_but_in_a_tasks_command():
    assert parse(["--json", "bg", "list"]).json
    assert parse(["bg", "--json", "list"]).json
    assert parse(["session", "queue", "a", "list", "--json"]).json
    args = parse(["bg", "start", "--", "git", "--json", "--", "-s"])
    assert (args.json, args.command) == (False, ["git", "--json", "--", "-s"])


def test_a_chat_may_be_named_like_a_command():
    args = parse(["session", "queue", "list", "remove", "p"])
    assert (args.name, args.handler) == ("list", "queue:remove")


@pytest.mark.parametrize("args", [["ls"], ["send", "a", "hi"], ["bg", "start", "true"], ["mcp"]])
def test_everyday_commands_import_nothing_heavy(hub, chat, args):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", Path(sys.executable).with_name("acpmuxctl"), *args],
        env=hub.env,
        input="",
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {
        line.split("|")[-1].strip() for line in done.stderr.split("| site\n")[1].split("\n")
    }
    heavy = {"asyncio", "dataclasses", "pathlib", "pydantic", "shutil", "subprocess", "typing"}
    heavy |= {"socket"}
    assert "acpmuxctl.main" in imported
    assert not imported & heavy
