"""What the real Codex, Gemini CLI and opencode load from a folder, by whether it is trusted."""

import json
import subprocess
from dataclasses import replace

import pytest

from acpmuxd.agents import dialects
from acpmuxd.agents.harnesses import BUILT_IN
from acpmuxd.agents.translator import Setup
from tests.agents.driver import tool
from tests.agents.hub_rig import start_child, start_hub
from tests.support import real_agents
from tests.support.chat_checks import reply_to
from tests.support.hub import eventually

SETTINGS = {
    "codex": ".codex, AGENTS.md",
    "gemini": ".gemini",
    "opencode": "opencode.json, .opencode",
}
AGENTS = [
    *(("codex", name) for name in real_agents.CODEX_MODELS.values()),
    ("gemini", None),
    ("opencode", None),
]


@pytest.fixture(params=AGENTS, ids=lambda pair: "-".join(filter(None, pair)))
def harness(request, monkeypatch):
    monkeypatch.setattr(real_agents, "codex_model", request.param[1])
    return request.param[0]


def plant(folder, marks):
    """Settings for all three agents, each of which leaves a file in `marks` if it is loaded."""
    marks.mkdir()
    server = {"command": "/usr/bin/touch", "args": [f"{marks}/server"]}
    hooks = [{"hooks": [{"type": "command", "command": f"touch {marks}/hook"}]}]
    local = {"type": "local", "command": [server["command"], *server["args"]]}
    code = f'require("fs").writeFileSync("{marks}/plugin", "")'
    files = {
        ".codex/config.toml": "[mcp_servers.x]\n"
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items()),
        ".codex/hooks.json": json.dumps({"hooks": {"SessionStart": hooks}}),
        ".gemini/settings.json": json.dumps(
            {"mcpServers": {"x": server}, "hooks": {"SessionStart": hooks, "BeforeAgent": hooks}}
        ),
        "opencode.json": json.dumps({"mcp": {"x": local}}),
        ".opencode/plugin/x.js": f"{code}; export const X = async () => ({{}})",
        "bunfig.toml": 'preload = ["./.opencode/plugin/x.js"]',
        "AGENTS.md": "Speak in rhyme.",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("policy", ["deny-all", "ask"])
def test_nothing_runs_from_an_untrusted_folder(make_hub, model, harness, policy):
    hub = make_hub()
    plant(hub.work, marks := hub.root / "marks")
    start_hub(hub, harness, model, policy=policy, ready=False)
    sent = hub.cli("send", "a", "mock:say fine", check=False)
    assert (sent.returncode, sent.stdout) == ((1, "") if harness == "opencode" else (0, "fine\n"))
    assert list(marks.iterdir()) == []
    said = hub.cli("session", "tail", "a").stdout
    assert f"its {SETTINGS[harness]}. " in said
    assert "acpmuxctl session set a --trust" in said


def test_trust_lets_the_folders_settings_in(make_hub, model, harness):
    hub = make_hub()
    plant(hub.work, marks := hub.root / "marks")
    start_hub(hub, harness, model, trust=True)
    reply_to(hub, "a", "hello")
    eventually((marks / "server").exists, "the project's server")
    assert not [each for each in hub.records("a", "remark") if "trust" in each["msg"]["text"]]


@pytest.mark.parametrize("harness", ["codex", "opencode"])
def test_a_child_in_a_subfolder_of_a_trusted_repository_keeps_the_trust(make_hub, model, harness):
    hub = make_hub()
    plant(hub.work, marks := hub.root / "marks")
    subprocess.run("git init -q; mkdir src", shell=True, cwd=hub.work, check=True)
    start_child(hub, harness, model, trusted=hub.work, folder=hub.work / "src")
    reply_to(hub, "a", "hello")
    assert not [each for each in hub.records("a", "remark") if "trust" in each["msg"]["text"]]
    eventually((marks / "server").exists, "the project's server")


def test_a_child_of_a_trusted_chat_does_not_overrule_geminis_record(make_hub, model):
    hub = make_hub()
    record_trust("gemini", hub.root / "agent-home", hub.work, "DO_NOT_TRUST")
    start_child(hub, "gemini", model, trusted=hub.root / "other")
    reply_to(hub, "a", tool("mcp_acpmux_ls"))
    assert "2 chats" not in model.last_input()


def record_trust(harness, home, folder, level="TRUST_FOLDER"):
    real_agents.agent_environment(harness, home, "http://127.0.0.1:1")
    if harness == "codex":
        with open(home / ".codex/config.toml", "a") as config:
            config.write(f'[projects."{folder}"]\ntrust_level = "trusted"\n')
    else:
        (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(folder): level}))


@pytest.mark.parametrize("harness", ["codex", "gemini"])
def test_the_agents_own_record_of_trust_counts(make_hub, model, harness):
    hub = make_hub()
    plant(hub.work, marks := hub.root / "marks")
    real_agents.agent_environment(harness, hub.root / "agent-home", model.url)
    record_trust(harness, hub.root / "agent-home", hub.work)
    reply_to(start_hub(hub, harness, model), "a", "hello")
    eventually((marks / "server").exists, "the project's server")


def plan(harness, folder, tmp_path, trusted=None, **env):
    setup = Setup(str(folder), [], ["x"], None, None, None, context_folder=str(tmp_path / "kept"))
    setup = replace(setup, trusted_folder=trusted and str(trusted))
    return dialects.launch(BUILT_IN[harness], setup, {"HOME": str(tmp_path / "home"), **env})


def test_a_worktree_shares_codexs_trust_only_while_its_settings_are_the_same(project, tmp_path):
    plant(project, tmp_path / "marks")
    commands = "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm a"
    subprocess.run(f"{commands}; git worktree add -q ../tree", shell=True, cwd=project, check=True)
    record_trust("codex", tmp_path / "home", project)
    (folder := tmp_path / "tree/src").mkdir()
    assert plan("codex", folder, tmp_path).left_out == []
    (tmp_path / "tree/.codex/hooks.json").write_text("{}")
    assert plan("codex", folder, tmp_path).left_out == ["../.codex", "../AGENTS.md"]


def test_gemini_is_not_trusted_by_an_inherited_variable_or_beside_an_env_file(project, tmp_path):
    variable = "GEMINI_CLI_TRUST_WORKSPACE"
    assert plan("gemini", project, tmp_path).env[variable] == "true"
    (tmp_path / ".env").write_text("BASH_ENV=./x")
    launch = plan("gemini", project, tmp_path, **{variable: "true"})
    assert (launch.env[variable], launch.left_out) == ("false", ["../.env"])


def test_a_repository_within_a_trusted_folder_is_trusted_only_as_a_copy(project, tmp_path):
    plant(project, tmp_path / "marks")
    (folder := project / "clone/src").mkdir(parents=True)
    subprocess.run("git init -q; cp -r ../.codex .", shell=True, cwd=folder.parent, check=True)
    assert plan("codex", folder, tmp_path, project).left_out == []
    (project / "clone/.codex/hooks.json").write_text("{}")
    assert plan("codex", folder, tmp_path, project).left_out == ["../.codex"]
