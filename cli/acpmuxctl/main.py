"""The entry point: parse, run one command, and turn what went wrong into an exit status."""

import gc
import io
import sys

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
    gc.set_threshold(100_000)  # A large answer is many objects, and none of them is in a cycle.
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
        console.report(Failure("client.os_error", str(error), "Mend that, then try again."))
        return 1
    finally:
        console.end_progress()
        gc.freeze()  # Or Python spends a tenth of a short run collecting on its way out.
