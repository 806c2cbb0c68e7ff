"""A host of a test's own: a real user manager, bus and journal, and a login to run commands in."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.hub import eventually
from tests.support.wire import PATIENCE

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


class Host:
    def __init__(self, enter=(), options=(), path=f"{BIN}:/usr/bin:/bin"):
        """`enter` comes before with-systemd on the command line, and `options` after it."""
        # As text, because an unprivileged login may not be able to read the checkout.
        login = ["/usr/bin/python3", "-Ic", Path(__file__).with_name("login.py").read_text()]
        self._login = subprocess.Popen(
            [*enter, ROOT / "tests/support/with-systemd", *options, *login],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.home = Path(json.loads(self._login.stdout.readline()))
        self.state = self.home / ".local/state/acpmux"
        self.config = self.home / ".config/acpmux/config.toml"
        self.log = self.home / "agents.jsonl"
        self.env = {"PATH": path, "ACPMUX_DEMO_LOG": str(self.log)}

    def power_off(self):
        """SIGKILL for all that runs there."""
        if self._login.returncode is None:
            self._login.communicate(timeout=PATIENCE)

    def _ask(self, *request):
        print(json.dumps(request), file=self._login.stdin, flush=True)
        return json.loads(self._login.stdout.readline())

    def start(self, *argv, env=None, inherit=True):
        env = (self.env if inherit else {}) | (env or {})
        return self._ask("start", ["/usr/bin/env", *map(str, argv)], env, inherit)

    def printed(self, pid):
        return self._ask("printed", pid)[0]

    def finish(self, pid, check=True):
        done = subprocess.CompletedProcess(pid, *self._ask("finish", pid, PATIENCE))
        assert done.returncode is not None, f"it hangs: {done}"
        assert not check or done.returncode == 0, done
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def run(self, *argv, check=True, **options):
        return self.finish(self.start(*argv, **options), check)

    def ctl(self, *words, **options):
        return self.run("acpmuxctl", *words, **options).stdout

    def json(self, *words, **options):
        return json.loads(self.ctl("--json", *words, **options))

    def refusal(self, *words, program="acpmuxctl", **options):
        done = self.run(program, "--json", *words, check=False, **options)
        assert done.returncode == 1, done
        error = json.loads(done.stderr)
        return {"message": error["message"], **error["data"]}

    def systemctl(self, *words):
        return self.run("systemctl", "--user", *words).stdout.strip()

    def show(self, name, unit="acpmux.service"):
        return self.systemctl("show", "-P", name, unit)

    def write(self, path, text):
        self.run("sh", "-c", 'mkdir -p "${1%/*}" && printf %s "$2" > "$1"', "sh", path, text)

    def journal(self, *matches):
        lines = self.run("journalctl", "-q", "-o", "json", *matches).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def event(self, *matches):
        """The first such entry, once the journal has it."""
        return eventually(lambda: self.journal(*matches), f"{matches} in the journal")[0]

    def new_chat(self, name="chat"):
        self.ctl("new", "-m", "demo", "-n", name)
        self.ctl("send", name, "hello")

    def gated_task(self, *options):
        """Returns a task, and a function that makes it end."""
        gate = self.run("sh", "-c", 'mkfifo "$HOME/gate-$$" && printf "$HOME/gate-$$"').stdout
        task = self.json("bg", "start", *options, "--", f"read < {gate}; echo opened")
        return task, lambda: self.run("sh", "-c", f"echo > {gate}")

    def begin_turn(self, chat="chat"):
        """Returns a function that ends the turn, and returns what its waiting `send` printed."""
        gate = self.home / "turn-gate"
        script = f"demo:say before,\ndemo:wait {gate}\ndemo:say after"
        send = self.start("acpmuxctl", "send", chat, script)
        eventually(lambda: "before," in self.printed(send), "the first half of the reply")

        def end():
            self.run("touch", gate)
            return self.finish(send).stdout

        return end

    def agent_log(self, event):
        lines = self.log.read_text().split("\n")[:-1] if self.log.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["event"] == event]

    def notices(self, task):
        """Those that the agent read. No client is run until it has read one."""

        def read():
            prompts = [entry["text"] for entry in self.agent_log("prompt")]
            return [text for text in prompts if f"bg-done-{task['id']}" in text]

        eventually(read, "the notice")
        self.ctl("wait", task["sessionId"])
        return read()
