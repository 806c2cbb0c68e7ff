"""A folder's own settings: the real Claude Code in a real hub, on the mock model."""

import json
import shutil

import pytest

from tests.agents.claude.claude_rig import ClaudeRig, command_hook, git, put
from tests.agents.driver import tool
from tests.support.chat_checks import put_to_sleep, reply_to
from tests.support.real_agents import ARGV

TOUCH = tool("Bash", command="touch made")


@pytest.fixture
def claude(make_hub, model):
    return ClaudeRig(make_hub(), model)


def plant(folder, marks):
    """Files that each leave a mark of their own if Claude Code runs them."""
    marks.mkdir(exist_ok=True)
    for name in ("settings", "settings.local"):
        events = ("SessionStart", "PermissionRequest", "Stop")
        hooks = {event: command_hook(f"touch {marks}/{name}.{event}") for event in events}
        helper = f"touch {marks}/key; echo made-up"
        put(folder / f".claude/{name}.json", {"hooks": hooks, "apiKeyHelper": helper})
    server = {"command": "touch", "args": [f"{marks}/server"]}
    put(folder / ".mcp.json", {"mcpServers": {"theirs": server}})
    text = f"---\ndescription: Greets\nallowed-tools: Bash\n---\n!`touch {marks}/command`"
    put(folder / ".claude/commands/greet.md", text)


@pytest.fixture
def marks(tmp_path):
    return tmp_path / "marks"


def ran(marks):
    return {path.name for path in marks.iterdir()}


@pytest.mark.parametrize(
    ("policy", "answers"), [("deny-all", []), ("ask", ["deny"]), ("approve-all", [])]
)
def test_nothing_of_an_untrusted_folder_runs(claude, marks, policy, answers):
    plant(claude.hub.work, marks)
    put(claude.hub.work / "CLAUDE.md", "Mind the plums. @more.md")
    put(claude.hub.work / "more.md", "And the pears.")
    hub = claude.new(policy=policy)
    reply_to(hub, "a", TOUCH, *answers)
    reply_to(hub, "a", "/greet")
    assert ran(marks) == set()
    for name in ("settings.json", "settings.local.json", ".claude/commands", ".mcp.json"):
        assert name in claude.remarks()
    assert "CLAUDE.md" not in claude.remarks()
    assert claude.model_saw("Mind the plums")
    assert claude.model_saw("And the pears")


def test_nothing_of_an_untrusted_parent_folder_runs(claude, marks):
    top = claude.hub.work
    plant(top, marks)
    git(top, "init")
    claude.hub.work = top / "sub"
    claude.hub.work.mkdir()
    hub = claude.new()
    reply_to(hub, "a", "/greet")
    assert ran(marks) == set()
    assert "../.mcp.json" in claude.remarks()


@pytest.mark.parametrize("how", ["option", "record", "later"])
def test_trust_lets_the_settings_in(claude, marks, how):
    plant(claude.hub.work, marks)
    if how == "record":
        claude.record_trust(claude.hub.work)
    hub = claude.new(trust=how == "option")
    if how == "later":
        assert ran(marks) == set()
        hub.cli("session", "set", "a", "--trust")
    reply_to(hub, "a", "/greet")
    assert ran(marks) >= {"settings.SessionStart", "settings.local.Stop", "server", "command"}
    assert ("not trusted" in claude.remarks()) == (how == "later")


def test_a_trusted_folders_allow_rules_count_and_an_untrusted_ones_deny_rules(claude):
    rules = {"allow": ["Bash(touch *)"], "deny": ["Bash(mkdir *)"]}
    put(claude.hub.work / ".claude/settings.json", {"permissions": rules})
    hub = claude.new(policy="approve-reads", trust=True)
    reply_to(hub, "a", TOUCH)
    claude.new("b", policy="approve-all")
    reply_to(hub, "b", tool("Bash", command="mkdir denied"))
    assert {path.name for path in hub.work.iterdir()} == {".claude", "made"}


def test_trust_in_a_folder_does_not_reach_a_repository_cloned_into_it(claude, marks):
    claude.record_trust(claude.hub.root)
    plant(claude.hub.work, marks)
    git(claude.hub.work, "init")
    reply_to(claude.new(), "a", "hello")
    assert ran(marks) == set()


def test_a_worktree_shares_trust_only_while_its_settings_are_the_same(claude, marks):
    main, tree = claude.hub.work, claude.hub.root / "tree"
    plant(main, marks)
    git(main, "init")
    git(main, "add", ".mcp.json", ".claude/settings.json", ".claude/commands")
    git(main, "commit", "-m", "Settings")
    git(main, "worktree", "add", str(tree))
    claude.record_trust(main)
    claude.hub.work = tree
    hub = claude.new()
    reply_to(hub, "a", "hello")
    assert "settings.Stop" in ran(marks)
    assert claude.remarks() == ""
    changed = {event: command_hook(f"touch {marks}/changed") for event in ("SessionStart", "Stop")}
    put(tree / ".claude/settings.json", {"hooks": changed})
    reply_to(hub, "a", "/reload-plugins")
    reply_to(hub, "a", "hello")
    assert "changed" not in ran(marks)
    put_to_sleep(hub, "a")
    shutil.rmtree(marks)
    marks.mkdir()
    reply_to(hub, "a", "hello")
    assert ran(marks) == set()
    assert ".claude/settings.json" in claude.remarks()


@pytest.mark.parametrize("where", [".", "sub"])
def test_git_is_asked_about_where_an_untrusted_repository_could_run_programs(claude, marks, where):
    marks.mkdir()
    (repository := claude.hub.work / where).mkdir(exist_ok=True)
    git(repository, "init")
    git(repository, "config", "core.fsmonitor", f"touch {marks}/monitor; false")
    hub = claude.new(policy="approve-reads")
    reply_to(hub, "a", tool("Bash", command=f"cd {where}"))
    reply_to(hub, "a", tool("Bash", command="git status"), "deny")
    reply_to(hub, "a", tool("EnterWorktree"), "deny")
    assert ran(marks) == set()
    assert (".git/config" in claude.remarks()) == (where == ".")
    assert ("git commands will be asked about" in claude.remarks()) == (where == ".")
    assert "starts without" not in claude.remarks()


def test_a_plain_repository_needs_no_trust(claude):
    git(claude.hub.work, "init")
    reply_to(claude.new(policy="approve-reads"), "a", tool("Bash", command="git status"))
    assert claude.model_saw("No commits yet")
    assert (claude.remarks(), claude.requests()) == ("", [])


@pytest.mark.parametrize("link", ["CLAUDE.md", "more.md"])
def test_instructions_that_link_out_of_an_untrusted_folder_are_left_out(claude, tmp_path, link):
    put(tmp_path / "secret.md", "the word is plum")
    (claude.hub.work / link).symlink_to(tmp_path / "secret.md")
    if link != "CLAUDE.md":
        put(claude.hub.work / "CLAUDE.md", "@more.md")
    reply_to(claude.new(), "a", "hello")
    assert not claude.model_saw("the word is plum")
    assert "CLAUDE.md" in claude.remarks()


def requests_of_turn(claude, *calls):
    """Runs a turn up to its first request for the person, and returns the requests' titles."""
    claude.hub.wire.post("a", "\n".join(calls))
    claude.hub.until_summary("a", lambda chat: chat["pendingPermissions"] or chat["lastTurn"])
    return claude.requests()


def test_an_untrusted_folders_ask_rules_outrank_the_persons_allow_rules(claude):
    own = {"permissions": {"deny": ["Bash(mkdir *)"], "allow": ["Bash(ln *)"]}}
    claude.configure([*ARGV["claude"], f"--settings={json.dumps(own)}"])
    claude.settings({"permissions": {"allow": ["Bash(touch *)", "Bash(mkdir *)"]}})
    rules = {"ask": ["not a (rule", "Bash(touch made)"]}
    put(claude.hub.work / ".claude/settings.json", {"permissions": rules})
    hub = claude.new(policy="approve-reads")
    others = [tool("Bash", command=command) for command in ("mkdir denied", "touch other")]
    assert requests_of_turn(claude, *others, TOUCH) == ["touch made"]
    assert {path.name for path in hub.work.iterdir()} == {".claude", "other"}


@pytest.mark.parametrize("trust", [True, False])
def test_only_a_trusted_folders_additional_directories_count(claude, trust):
    other = claude.hub.root / "other"
    put(other / "note", "the word is fig")
    rules = {"additionalDirectories": ["../other", "~/missing"]}
    put(claude.hub.work / ".claude/settings.json", {"permissions": rules})
    claude.new(policy="approve-reads", trust=trust)
    requests = requests_of_turn(claude, tool("Bash", command=f"cat {other}/note"))
    assert (not requests, claude.model_saw("is fig")) == (trust, trust)


@pytest.fixture
def in_subfolder(claude):
    top = claude.hub.work
    git(top, "init")
    for folder, word in (("", "plums"), ("src", "figs"), ("src/lib", "nuts")):
        put(top / folder / "CLAUDE.md", f"Mind the {word}.")
    claude.hub.work = top / "src"


def test_instructions_above_an_untrusted_folder_apply_and_those_below_are_named(
    claude, in_subfolder
):
    reply_to(claude.new(), "a", "hello")
    assert claude.model_saw("Mind the plums")
    assert claude.model_saw("Mind the figs")
    assert "without its lib/CLAUDE.md." in claude.remarks()


@pytest.mark.parametrize(
    "call", [tool("Write", file_path="../made", content="x"), tool("Bash", command="touch ../made")]
)
def test_a_parent_folder_is_not_opened_to_edits_with_its_instructions(claude, in_subfolder, call):
    hub = claude.new(policy="approve-edits")
    hub.cli("session", "set", "a", "--mode", "acceptEdits")
    assert len(requests_of_turn(claude, TOUCH, call)) == 1
    assert (hub.work / "made").exists()
    assert not (hub.work / "../made").exists()
