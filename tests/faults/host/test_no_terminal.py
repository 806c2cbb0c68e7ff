"""Whatever wants a terminal fails or goes on at once."""

import subprocess

import pytest

from tests.agents.driver import tool
from tests.agents.hub_rig import start_hub
from tests.support.mock_model import MockModel
from tests.support.wire import PATIENCE

PERSONS_EDITOR = {"EDITOR": "vim", "VISUAL": "vim", "GIT_EDITOR": "vim", "TERM": "xterm"}
AMEND = "git commit -q --amend --allow-empty"


def make_repository(hub):
    script = "git init -q; git config user.name a; git config user.email a@example.invalid\n"
    script += "git config core.editor vim; git commit -q --allow-empty -m first"
    subprocess.run(["sh", "-ec", script], cwd=hub.work, env=hub.env, check=True)


def run(hub, command, **env):
    task = hub.start_task(command, env=hub.env | PERSONS_EDITOR | env)
    task = hub.call("_acpmux/bg/wait", id=task["id"], timeoutMs=PATIENCE * 500)
    return task["exitCode"], hub.call("_acpmux/bg/output", id=task["id"], text=True)["text"]


def test_git_keeps_the_message_it_has_fails_with_none_and_still_runs_a_scripted_editor(hub):
    make_repository(hub)
    assert run(hub, f"{AMEND} && git log --format=%s") == (0, "first\n")
    assert run(hub, "git commit --allow-empty")[0] == 1
    scripted = run(hub, f"{AMEND} && git log --format=%s", GIT_EDITOR="sed -i s/first/second/")
    assert scripted == (0, "second\n")


@pytest.mark.parametrize("command", ["vim notes", "set -o pipefail; vim notes 2>&1 | cat >screen"])
def test_an_editor_that_is_run_directly_is_hung_up_on(hub, command):
    code, printed = run(hub, command)
    assert code != 0
    assert "acpmux: vim wants a terminal" in printed


def test_an_editor_that_plays_a_script_is_left_to_finish(hub):
    assert run(hub, "vim --not-a-term -c 'silent !sleep 2' -c 'sleep 2' -c wq notes")[0] == 0
    assert (hub.work / "notes").exists()


def test_pagers_and_prompts_for_secrets_do_not_wait(hub):
    make_repository(hub)
    (dialog := hub.root / "dialog").write_text("#!/bin/sh\nsleep 300\n")
    dialog.chmod(0o755)
    assert run(hub, "git --paginate log; seq 1000 | less; $PAGER /etc/passwd")[0] == 0
    assert run(hub, "echo url=https://example.invalid | git credential fill")[0] != 0
    locked_key = "ssh-keygen -q -t ed25519 -N secret -f key && ssh-keygen -y -f key"
    assert run(hub, locked_key, DISPLAY=":99", SSH_ASKPASS=str(dialog))[0] != 0
    assert run(hub, "echo ${GPG_TTY-none}", GPG_TTY="/dev/pts/0") == (0, "none\n")


@pytest.mark.parametrize(
    ("harness", "name", "field"), [("claude", "Bash", "command"), ("codex", "exec_command", "cmd")]
)
def test_a_real_agents_own_commands_do_not_wait_either(make_hub, harness, name, field):
    hub = make_hub()
    make_repository(hub)
    with MockModel() as model:
        start_hub(hub, harness, model, policy="approve-all", env=hub.env | PERSONS_EDITOR)
        # Codex's sandbox keeps .git from being written, so git's editor is run by hand.
        edit = 'eval "$(git var GIT_EDITOR) message" && vim notes >/dev/null; echo end $((6 * 7))'
        hub.wire.post("a", tool(name, **{field: edit}))
        hub.until("a", "turn_result")
        assert "end 42" in model.last_input()
