"""A supervisor in a process of its own, which starts one job and prints `started`.

hub_process.py LAUNCHER ID KIND FOLDER SPEC_FILE [--die-at STEP] [--odd-state]
"""

import asyncio
import itertools
import os
import resource
import signal
import sys
import threading
from pathlib import Path

import uvloop

from acpmuxd.process.job_spec import Job, Spec, boot_id
from acpmuxd.process.supervisor import Supervisor

EFFECTS = {"mkdir", "open", "write", "__exit__", "rename", "fork_exec", "flock"}
CALLS = {"start_unit", "_post", "pidfd_open"}

launcher, job_id, kind, folder, spec_file, *options = sys.argv[1:]
steps = None


class Printer:
    def started(self, job, pid):
        sys.setprofile(None)
        print("started", flush=True)

    def output_ready(self, job):
        pass

    def ended(self, job, exit):
        print(exit, flush=True)


def die_at_chosen_step(frame, event, called):
    is_effect = event == "c_return" and called.__name__ in EFFECTS
    is_call = event == "call" and frame.f_code.co_name in CALLS
    if steps and (is_effect or is_call) and next(steps) == int(options[1]):
        os.kill(os.getpid(), signal.SIGKILL)


def take_on_odd_state():
    os.umask(0o077)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1, signal.SIGCHLD})
    os.dup2(1, 77)


async def main():
    global steps
    spec = Spec.from_bytes(Path(spec_file).read_bytes())
    supervisor = Supervisor(launcher, False, Printer())
    await supervisor.open()
    steps = itertools.count()
    supervisor.supervise(Job(job_id, kind, folder, boot_id(), "100% ${HOME} %h \\"), lambda: spec)
    await asyncio.Event().wait()


if "--odd-state" in options:
    take_on_odd_state()
if "--die-at" in options:
    threading.setprofile(die_at_chosen_step)
    sys.setprofile(die_at_chosen_step)
uvloop.run(main())
