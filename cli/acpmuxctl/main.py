"""The entry point: parses the arguments, runs one command, and returns its exit status."""

import gc
import io
import sys

# Imports and large replies make many objects and almost no cycles, so collecting is wasted time.
gc.set_threshold(100_000)

# ruff: noqa: E402
from acpmuxctl.failure import Failure
from acpmuxctl.grammar.parser import load_handler, parse
from acpmuxctl.output.console import console, discard
from acpmuxd.common.fds import fill_closed_streams

INTERRUPTED = 130
READER_LEFT = 141


def _run(argv: list[str]) -> int:
    try:
        args = parse(argv)
    except SystemExit:  # After the help or the version.
        sys.stdout.flush()
        raise
    console.json = args.json
    status = load_handler(args.handler)(args)
    sys.stdout.flush()
    return status or 0


def main() -> int:
    fill_closed_streams()
    argv = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # A usage error comes before the parser can say whether JSON was asked for.
    console.json = "--json" in (argv[: argv.index("--")] if "--" in argv else argv)
    try:
        return _run(argv)
    except Failure as failure:
        console.report(failure)
        return failure.status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        discard(sys.stdout)
        return READER_LEFT
    except OSError as error:
        discard(sys.stdout)
        console.report(Failure("client.os_error", str(error), "Fix that, then try again."))
        return 1
    finally:
        console.end_progress()
        gc.freeze()  # Or Python spends a tenth of a short run collecting on its way out.
