"""`generate.py ROOT` writes the two commands, and their man pages and completions."""

import sys
from importlib import import_module
from pathlib import Path

import shtab
from argparse_manpage.manpage import Manpage

from acpmuxd import __version__

PARSERS = {"acpmuxctl": "acpmuxctl.grammar.parser", "acpmuxd": "acpmuxd.main"}
SUMMARIES = {
    "acpmuxctl": "run coding agents in named chats, and background tasks",
    "acpmuxd": "the hub that keeps acpmux's chats and tasks",
}
COMMAND = """\
#!/usr/lib/acpmux/bin/acpmux-python -EP
import sys

from {name}.main import main

sys.exit(main())
"""
FILES = r""".TP
.I $XDG_CONFIG_HOME/acpmux/config.toml
The settings; optional.
.TP
.I $XDG_STATE_HOME/acpmux
Chats, tasks and their output.
.TP
.I $XDG_RUNTIME_DIR/acpmux/acpmux.sock
The hub's socket.
.TP
.I /usr/share/doc/acpmux/docs
The manual."""
ENVIRONMENT = r""".TP
.B ACPMUX_HOME
One folder for the settings, the state and the socket of a separate hub.
.TP
.B ACPMUX_SOCKET
The path of the socket."""


def man_page(name: str, parser) -> str:
    page = Manpage(parser)
    page.source, page.manual = f"acpmux {__version__}", "User Commands"
    page.description = SUMMARIES[name]
    page.add_section("environment", "=", ENVIRONMENT)
    page.add_section("files", "=", FILES)
    (other,) = PARSERS.keys() - {name}
    page.add_section("see also", "=", f".BR {other} (1)")
    return str(page)


def main(root: Path) -> None:
    for name, module in PARSERS.items():
        build_parser = import_module(module).build_parser
        files = {
            f"bin/{name}": COMMAND.format(name=name),
            f"share/man/man1/{name}.1": man_page(name, build_parser()),
            f"share/bash-completion/completions/{name}": shtab.complete(build_parser(), "bash"),
            f"share/zsh/vendor-completions/_{name}": shtab.complete(build_parser(), "zsh"),
        }
        for place, text in files.items():
            path = root / "usr" / place
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
