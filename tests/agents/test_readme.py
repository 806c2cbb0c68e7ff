"""The README's commands, taken from the README."""

import re
import subprocess
from pathlib import Path

from tests.support.mock_model import MockModel
from tests.support.real_agents import agent_environment

ROOT = Path(__file__).parents[2]


def commands_under(heading):
    section = (ROOT / "README.md").read_text().split(f"{heading}\n", 1)[1]
    return re.search(r"```sh\n(.*?)```", section, re.S)[1]


def test_the_quick_start_works_as_written_with_the_real_claude_code(make_hub):
    hub = make_hub()
    (hub.work / "Makefile").write_text("test:\n\t@echo 12 passed\n")
    (hub.home / "config.toml").unlink()
    with MockModel() as model:
        env = agent_environment("claude", hub.root / "home", model.url)
        env |= {"PATH": f"{hub.env['PATH']}:{env['PATH']}", "ACPMUX_HOME": str(hub.home)}
        env["XDG_RUNTIME_DIR"] = str(hub.root)
        done = subprocess.run(
            ["bash", "-ec", commands_under("## Quick start")],
            env=env,
            cwd=hub.work,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert done.stdout.startswith("lead\nok\n")
        assert "Background command finished: the tests (exit 0)" in done.stdout
        assert re.search(r"^lead +idle", done.stdout, re.M)
        assert "The nightly build is green." in model.last_input()
    assert len(hub.records("lead", "queued")) == 3


def test_the_first_command_runs_the_demo_and_the_second_is_what_ci_runs():
    demo, test = (line.split("#")[0].split() for line in commands_under("# acpmux").splitlines())
    done = subprocess.run(demo, cwd=ROOT, capture_output=True, text=True)
    assert "Notices that the agent read: 1." in done.stdout, done.stderr
    assert (ROOT / ".ci/run").read_text().split()[-2:] == test


def test_every_link_in_the_manual_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = {
        (page.parent / target).resolve()
        for page in pages
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    }
    assert [link for link in links if not link.exists()] == []
    assert set(ROOT.glob("docs/*.md")) <= links
