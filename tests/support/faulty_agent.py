"""The demo agent with faults, each on while a file of its name is in the folder $FAULTS.

    hang-at-start   does not answer `initialize` until the file is gone
    exit-at-start   prints a line to stderr and exits 3
    login           demands a login to open a session
    no-steering     does not advertise steering
    refuse-steers   answers every steer `promptRequired`
    ignore-cancel   goes on after a cancel
    rate-limit      every prompt fails with a rate limit
    fail            every prompt fails
    poison          a prompt fails if it contains the file's text
    hold            every turn stays open, before its script, until the file is gone
    no-resume       has no `session/resume`, so its history is replayed by `session/load`
    forget          can neither resume nor load a session
    strange-modes   starts in the mode `auto`, and does not offer `default`

It has the demo agent's directives and log (see acpmuxd/agents/demo.py), and these:

    demo:raw BYTES        writes a Python bytes literal to stdout as it is: demo:raw b"not json\\n"
    demo:stderr N         writes N bytes to stderr
    demo:orphan           starts `sleep 300`, which holds stdout; logs its pid as the event `orphan`
    demo:request METHOD   sends the hub that request, and says the code of the error it gets

Run it as `python -I -S faulty_agent.py`. A fault is looked up each time that it could apply:
for a prompt, before it is logged, or else when its hold ends.
"""

import os
import sys
import time

sys.path.append(os.path.join(os.path.dirname(__file__), "..", "..", "acpmuxd", "agents"))

from demo import Demo, RpcError, main, text_of


def fault(name):
    """The text of the fault's file, or None while the fault is off."""
    try:
        with open(os.path.join(os.environ["FAULTS"], name)) as switch:
            return switch.read()
    except FileNotFoundError:
        return None


def is_on(name):
    return fault(name) is not None


def failure_of(prompt):
    """The arguments of the `demo:fail` that the faults call for, if any."""
    if is_on("rate-limit"):
        return "rate_limit usage limit reached"
    if is_on("fail"):
        return "scripted failure"
    poison = fault("poison")
    return "poisonous prompt" if poison and poison.strip() in prompt else None


class Faulty(Demo):
    def on_initialize(self, params):
        if is_on("exit-at-start"):
            print("faulty agent: cannot start", file=sys.stderr, flush=True)
            os._exit(3)
        while is_on("hang-at-start"):
            time.sleep(0.01)
        result = super().on_initialize(params)
        if is_on("no-steering"):
            del result["_meta"]
        if is_on("no-resume"):
            del result["agentCapabilities"]["sessionCapabilities"]
        return result

    def open_session(self, event, params):
        if is_on("login"):
            raise RpcError(-32000, "Authentication required")
        if event != "new" and is_on("forget"):
            raise RpcError(-32002, "Session not found")
        result = super().open_session(event, params)
        if is_on("strange-modes"):
            self.mode = result["modes"]["currentModeId"] = "auto"
            del result["modes"]["availableModes"][0]
        return result

    def takes_steers(self):
        return super().takes_steers() and not is_on("refuse-steers")

    def on_cancel(self):
        if is_on("ignore-cancel"):
            self.log("cancel")
        else:
            super().on_cancel()

    def begin_turn(self, number, blocks):
        # A test that has seen the prompt in the log may set faults for the next turn at once.
        self.held, self.failure = is_on("hold"), failure_of(text_of(blocks))
        super().begin_turn(number, blocks)

    def play_prompt(self, text):
        if self.held:
            self.wait_until(lambda: not is_on("hold"))
            self.failure = failure_of(text)
        if self.failure:
            self.do_fail(self.failure)
        super().play_prompt(text)

    def do_raw(self, literal):
        import ast

        self.write(ast.literal_eval(literal))

    def do_stderr(self, count):
        sys.stderr.write("e" * int(count))
        sys.stderr.flush()

    def do_orphan(self, _):
        import subprocess

        child = subprocess.Popen(["sleep", "300"], stdin=subprocess.DEVNULL)
        self.log("orphan", str(child.pid))

    def do_request(self, method):
        self.say(str(self.request(method)["error"]["code"]))


if __name__ == "__main__":
    main(Faulty())
