"""Prints the table of docs/performance.md. Name benchmarks to run only those."""

import argparse

from tests.bench import chats, footprint, limits, model_input, tasks

GROUPS = (tasks, chats, limits, footprint, model_input)
BENCHMARKS = {run.__name__: run for group in GROUPS for run in group.BENCHMARKS}

parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
names = parser.parse_args().names or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"no benchmark named {', '.join(unknown)}")
print("| work | acpmux | against | ratio | target |\n|---|--:|---|--:|---|")
for name in names:
    for row in BENCHMARKS[name]():
        print(row, flush=True)
