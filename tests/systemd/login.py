"""Runs commands for a test from inside a private manager's namespaces. One JSON line each way."""

import json
import os
import subprocess
import sys
import tempfile


def start(argv, env, inherit):
    env = {**os.environ, **env} if inherit else env
    out, err = (tempfile.NamedTemporaryFile(dir=os.environ["HOME"]) for _ in range(2))  # noqa: SIM115
    process = subprocess.Popen(
        argv, env=env, cwd=os.environ["HOME"], stdin=subprocess.DEVNULL, stdout=out, stderr=err
    )
    started[process.pid] = process, out, err
    return process.pid


def printed(pid):
    """So far."""
    texts = []
    for stream in started[pid][1:]:
        with open(stream.name, errors="replace") as file:
            texts.append(file.read())
    return texts


def finish(pid, timeout):
    process, out, err = started[pid]
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        status = None
    with out, err:
        return [status, *printed(pid)]


started = {}
print(json.dumps(os.environ["HOME"]), flush=True)
for line in sys.stdin:
    name, *arguments = json.loads(line)
    print(json.dumps(globals()[name](*arguments)), flush=True)
