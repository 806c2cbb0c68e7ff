"""A real hub with the real Claude Code, whose files a test prepares before it starts."""

import json
import subprocess

from tests.support.real_agents import ARGV, harness_config


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def command_hook(command):
    return [{"hooks": [{"type": "command", "command": command}]}]


def git(folder, *words):
    author = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    subprocess.run(["git", *author, *words], cwd=folder, env=env, check=True, capture_output=True)


class ClaudeRig:
    def __init__(self, hub, model):
        self.hub, self.model, self.home = hub, model, hub.root / "agent-home"
        self.configure()

    def configure(self, argv=ARGV["claude"], **env):
        table = harness_config("claude", self.home, self.model.url, **env)
        self.hub.configure(table.replace(json.dumps(ARGV["claude"]), json.dumps(argv)))

    def settings(self, content):
        put(self.home / ".claude/settings.json", content)

    def record_trust(self, folder):
        put(
            self.home / ".claude.json",
            {"projects": {str(folder): {"hasTrustDialogAccepted": True}}},
        )

    def new(self, name="a", **options):
        if self.hub.process is None:
            self.hub.start()
        self.hub.new(name, harness="claude", **options)
        return self.hub

    def remarks(self, name="a"):
        return " ".join(record["msg"]["text"] for record in self.hub.records(name, "remark"))

    def requests(self, name="a"):
        return [record["msg"]["title"] for record in self.hub.records(name, "permission_request")]

    def model_saw(self, text):
        return any(text in json.dumps(request.body) for request in self.model.requests)
