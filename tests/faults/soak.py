"""The long crash test: tests/support/with-systemd python -m tests.faults.soak"""

import argparse
import itertools
import shutil
import sys
import tempfile
from collections import Counter

from tests.faults import crash
from tests.support.hub import Hub

KILLS_PER_ROUND = 125
KINDS = list(itertools.product(("direct", "systemd"), ("random", "boundaries")))


def one_round(launcher, mode, kills, seed):
    hub = Hub(tempfile.mkdtemp(prefix="acpmux-"), launcher)
    try:
        verdict = crash.run(hub, mode, kills, seed)
    finally:
        hub.close()
    if verdict.problems:
        print(f"{verdict.problems}\nThe state is kept in {hub.root}")
    else:
        shutil.rmtree(hub.root)
    return verdict


def main():
    parser = argparse.ArgumentParser(description="SIGKILLs a busy hub, and counts what is lost.")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rounds = len(KINDS) * max(1, round(arguments.kills / KILLS_PER_ROUND / len(KINDS)))
    totals, faults = Counter(), Counter()
    for number, (launcher, mode) in zip(range(rounds), itertools.cycle(KINDS)):
        if kills := len(range(number, arguments.kills, rounds)):
            verdict = one_round(launcher, mode, kills, f"{arguments.seed}/{number}")
            totals += verdict.counts
            found = {kind: len(getattr(verdict, kind)) for kind in ("lost", "repeated", "wrong")}
            faults.update(found)
            print(f"{launcher}, {mode}: {kills} kills, {_tally(found)}", flush=True)
    print(f"{_tally(totals)}\n{_tally(faults)}")
    return 1 if faults.total() else 0


def _tally(counts):
    return ", ".join(f"{number:,} {what}" for what, number in counts.items())


if __name__ == "__main__":
    sys.exit(main())
