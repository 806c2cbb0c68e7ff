"""docs/overnight.md, run as it is written, with the real Claude Code."""

import json
import re
import subprocess
from pathlib import Path

from tests.support.chat_checks import tasks_of
from tests.support.hub import eventually
from tests.support.mock_model import MockModel
from tests.support.real_agents import agent_environment

PAGE = (Path(__file__).parents[2] / "docs/overnight.md").read_text()
MODULES = {"slug": "'-'.join(text.lower().split())", "initials": "text[::2].upper()"}
SUMMARY = "Both modules are committed, and their tests pass."
PASSED = "passes its tests."


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def call(tool, **arguments):
    return f"\nmock:tool {tool} {json.dumps(arguments)}"


def worker(name, folder):
    test = f"import unittest, {name}\nclass T(unittest.TestCase):\n"
    test += f"    def test(self): self.assertIn({name}.of('a b'), ('a-b', 'AB'))\n"
    files = {f"{name}.py": f"def of(text): return {MODULES[name]}\n", f"test_{name}.py": test}
    script = [call("Write", file_path=str(folder / path), content=files[path]) for path in files]
    command = f"python3 -B -m unittest test_{name}"
    script.append(call("mcp__acpmux__bg_start", command=command, pool="tests"))
    return "".join(script) + f"\nmock:say The tests run.\nmock:say {name}.py {PASSED}"


class TeamModel(MockModel):
    """The page's prompt is plain English, so this puts the mock's script after it."""

    def __init__(self, folder):
        super().__init__()
        starts = (call("mcp__acpmux__new", name=m, prompt=worker(m, folder)) for m in MODULES)
        self._start = "".join(starts) + "\nmock:say Two workers are at it."
        commit = call("Bash", command="git add . && git commit -qm 'Add slug and initials'")
        self._finish = f"{commit}\nmock:say {SUMMARY}"

    def next_reply(self, body):
        text = json.dumps(body)
        if "and sum up." in text:
            results = list(re.finditer(rf"its work\]\\n\w+\.py {PASSED}", text))
            end = results[-1].end() if results[1:] else text.index("and sum up.")
            script = f"{self._finish if results[1:] else self._start}\n"
            text = text[:end] + json.dumps(script)[1:-1] + text[end:]
        return super().next_reply(json.loads(text))


def test_the_night_works_as_written(make_hub):
    hub = make_hub()
    (config,) = blocks("toml")
    (hub.home / "config.toml").write_text(config)
    with TeamModel(hub.work / "textkit") as model:
        env = agent_environment("claude", hub.root / "home", model.url)
        env |= {"PATH": f"{hub.env['PATH']}:{env['PATH']}", "ACPMUX_HOME": str(hub.home)}
        env["XDG_RUNTIME_DIR"] = str(hub.root)
        (hub.root / "home/.gitconfig").write_text("[user]\nname = A\nemail = a@example.org\n")
        done = subprocess.run(
            ["bash", "-ec", "".join(blocks("sh"))],
            env=env,
            cwd=hub.work,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode, done.stderr) == (0, "Nothing needs you.\n")
        hub.wire.post("lead", "mock:say Nobody waits for this.")
        log = hub.root / "home/acpmux-pings.log"
        eventually(lambda: log.exists() and "lead turn: Nobody" in log.read_text(), "the ping")
    assert all(line.startswith("lead turn: ") for line in log.read_text().splitlines())
    assert done.stdout.startswith("lead\nlead idle\n")
    for name in ("lead", *MODULES):
        assert re.search(rf"^{name} +idle", done.stdout, re.M)
        assert re.search(rf"^{name} +\d+ .*\$", done.stdout, re.M)
        assert "Only the lead commits" in hub.info(name)["brief"]
    assert "$20.00" in done.stdout
    assert re.search(rf"^{SUMMARY}\n\w+ Add slug and initials\n\Z", done.stdout, re.M)
    assert [(task["pool"], task["status"]) for task in tasks_of(hub)] == [("tests", "ok")] * 2
