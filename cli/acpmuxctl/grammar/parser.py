"""Turns the grammar into an argparse parser: all of it, or just the branch that one run needs."""

import argparse
import re
from functools import partial

from acpmuxctl.failure import Failure, usage_error
from acpmuxctl.grammar import ACPMUXCTL
from acpmuxctl.grammar.parts import Argument, Command, OneOf
from acpmuxctl.output.console import terminal_width
from acpmuxctl.rpc.connection import inside_chat
from acpmuxctl.wire import Json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn


class _Formatter(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        # Left to find the width itself, argparse imports shutil on every run.
        super().__init__(prog, max_help_position=28, width=min(terminal_width() or 80, 100) - 2)


class _Parser(argparse.ArgumentParser):
    command: Command

    def error(self, message: str) -> "NoReturn":
        if unknown := re.match(r"argument COMMAND: invalid choice: (.*) \(choose from ", message):
            from acpmuxctl.grammar.usage_hints import for_command

            quoted = unknown[1]
            message = f"there is no command {quoted}; {for_command(quoted[1:-1], self.command)}"
        raise usage_error(message, f"See `{self.prog} --help`.")


def _check_choice(choices: tuple[str, ...], value: str) -> str:
    """Refuses an unknown choice with a suggestion, before argparse would refuse it with none."""
    if value not in choices:
        from acpmuxctl.grammar.usage_hints import for_value

        raise argparse.ArgumentTypeError(f"there is no {value!r}; {for_value(value, choices)}")
    return value


def _options(argument: Argument) -> Json:
    if choices := argument.options.get("choices"):
        return {"type": partial(_check_choice, choices), **argument.options}
    return argument.options


def _fill(parser: _Parser, command: Command, words: list[str]) -> None:
    parser.command = command
    for entry in command.arguments:
        if isinstance(entry, OneOf):
            group = parser.add_mutually_exclusive_group()
            for argument in entry.arguments:
                group.add_argument(*argument.names, **_options(argument))
        else:
            parser.add_argument(*entry.names, **_options(entry))
    # With a default of its own, a subcommand would undo a --json given before it.
    parser.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print the result as JSON"
    )
    if command.handler:
        parser.set_defaults(handler=command.handler, reach=command.reach, prog=parser.prog)
    if not command.commands:
        return
    branches = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=not command.handler
    )
    chosen = [child for child in command.commands if [child.name] == words[:1]]
    for child in chosen or command.commands:
        branch = branches.add_parser(
            child.name,
            help=child.summary,
            description=child.description,
            formatter_class=_Formatter,
            allow_abbrev=False,
        )
        _fill(branch, child, words[1:] if chosen and not child.arguments else [])


def build_parser(words: list[str] | None = None) -> argparse.ArgumentParser:
    """Returns the whole parser, or with `words` only the branch that they begin with."""
    parser = _Parser(
        prog=ACPMUXCTL.name,
        description=ACPMUXCTL.description,
        epilog="Exit status: 0 ok, 1 failed, 2 usage, 3 timeout, 4 no such chat or task, "
        "130 interrupted.",
        formatter_class=_Formatter,
        allow_abbrev=False,
    )
    parser.set_defaults(json=False)
    _fill(parser, ACPMUXCTL, words or [])
    return parser


def _check_hosts(args: argparse.Namespace) -> None:
    if inside_chat():
        raise Failure(
            "caller.not_allowed",
            "an agent may not use -H",
            "Ask the person to run it from their own terminal.",
        )
    if args.reach == "local":
        raise usage_error("this command does not take -H", "Log in to that host and run it there.")
    if args.reach == "one" and len(args.hosts) > 1:
        raise usage_error(
            "this command takes one host",
            "Only ls, wait, bg list, pending and daemon status take more.",
        )


def parse(argv: list[str]) -> argparse.Namespace:
    """Parses a command line. The result has `json`, `hosts` and `host` (the first, or None)."""
    words = [word for word in argv if word != "--json"]
    args, leftovers = build_parser(words).parse_known_args(argv or ["--help"])
    if leftovers:
        from acpmuxctl.grammar.usage_hints import for_leftovers

        problem = f"unrecognized arguments: {' '.join(leftovers)}"
        raise usage_error(problem, for_leftovers(leftovers, args, argv))
    args.host = args.hosts[0] if args.hosts else None
    if args.hosts:
        _check_hosts(args)
    # argparse drops a `--` wherever it stands, which would quietly change a task's command.
    if args.handler == "bg:start" and "--" in argv:
        command = argv[argv.index("--") + 1 :]
        if len(args.command) > len(command):
            raise usage_error("part of the command comes before `--`", "Put `--` before all of it.")
        args.command = command
    return args


def load_handler(handler: str) -> "Callable[[argparse.Namespace], int | None]":
    """Imports the function that a `Command.handler` names."""
    module, _, name = handler.partition(":")
    path = module if "." in module else f"commands.{module}"
    imported = __import__(f"acpmuxctl.{path}", fromlist=[name])
    function: Callable[[argparse.Namespace], int | None] = getattr(imported, name)
    return function
