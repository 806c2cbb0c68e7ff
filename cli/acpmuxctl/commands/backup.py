"""`acpmuxctl backup`."""

import os
from argparse import Namespace

from acpmuxctl.client import Client
from acpmuxctl.console import console
from acpmuxctl.failure import usage_error
from acpmuxctl.surroundings import os_string


def run(args: Namespace) -> None:
    if args.file == "-" or not os.path.basename(args.file):
        raise usage_error(f"{args.file!r} is not a file's name", "Name one, such as acpmux.db.")
    path = args.file if args.host else os.path.abspath(os.path.expanduser(args.file))
    with Client(args.host) as client:
        console.progress("backing up")
        result = client.call("_acpmux/backup", {"path": os_string(path)})
    place = f"{args.host}:{result['path']}" if args.host else result["path"]
    console.result(result, f"Backed up {result['bytes'] / 2**20:.1f} MiB to {place}")
