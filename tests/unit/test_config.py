"""The config file, as people really save it and get it wrong."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxd.config import Config

SAMPLE = """\
default_harness = "mine"  # née "demo"
policy = "approve-reads"
auto_digest_at = 5
idle_agent_secs = 0.5

[harness.mine]
argv = ["my-agent", "--acp"]
env = { KEY = "välue" }
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.toml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Config(str(path))

    return read


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE,
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.rstrip(),
        SAMPLE.replace("\n", " \t\n\n  ").replace(" = ", "="),
        SAMPLE.replace('"', "'"),
    ],
    ids=["plain", "BOM", "CRLF", "no last newline", "other spacing", "single quotes"],
)
def test_however_an_editor_saves_it_it_means_the_same(read, saved):
    config = read(saved)
    assert (config.error, config.values.policy) == (None, "approve-reads")
    assert config.harness("mine").env == {"KEY": "välue"}


MISTAKES = [
    (SAMPLE.encode("utf-16"), "not UTF-8", "Save it as UTF-8"),
    (SAMPLE.encode("latin-1"), "not UTF-8", "Save it as UTF-8"),
    ("policy = \u201cask\u201d", "line 1", "straight quotes"),
    ("policy = ask", "line 1", "straight quotes"),
    ("policy: ask", "line 1", "key ="),
    ('policy = "ask"\npolicy = "ask"\n', "line 2", "once"),
    ('polcy = "ask"', "unknown key polcy", "Did you mean policy?"),
    ('default-harness = "demo"', "unknown key", "Did you mean default_harness?"),
    ('policy = "approve_all"', "policy cannot be", "Did you mean approve-all?"),
    ('auto_digest_at = "20"', "auto_digest_at", "without quotes"),
    ("auto_digest_at = false", "auto_digest_at", "0 for off"),
    ("auto_digest_at = " + "9" * 5000, "not valid TOML", "key = 20"),
    ("idle_agent_secs = nan", "idle_agent_secs", "0 for off"),
    ('default_harness = "claud"', "no harness named claud", "Did you mean claude?"),
    ('[harness.mine]\nargv = "my-agent --acp"', "harness.mine.argv", 'argv = ["my-agent"'),
    ('[harness.mine]\nkind = "acp"', "has no argv", "Add argv"),
    ("[harness.demo]\nenv = { PORT = 80 }", "env.PORT", "every value in quotes"),
    ('[harness.demo]\npolicy = "ask"', "unknown key", "above the first [harness.NAME]"),
    ('[harness."../x"]\nargv = ["x"]', "../x", "letters, digits"),
    ("x = " + "[" * 5000, "not valid TOML", "key = 20"),
]


@pytest.mark.parametrize(("content", "cause", "remedy"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_names_the_file_the_cause_and_the_remedy(read, content, cause, remedy):
    config = read(content)
    assert config.error.message.startswith(config.path)
    assert cause in config.error.message
    assert remedy in config.error.hint


def test_an_error_does_not_quote_a_secret(read):
    for line in ('env = { K = ["hunter2"] }', 'env = "K=hunter2"', "env = { K = hunter2 }"):
        error = read(f"[harness.demo]\n{line}").error
        assert "hunter2" not in error.message + error.hint


def test_the_last_good_settings_hold_while_the_file_is_broken(read):
    config = read(SAMPLE)
    read("policy =")
    config.refresh()
    assert (config.error.reason, config.values.policy) == ("config.invalid", "approve-reads")
    read('policy = "deny-all"')
    config.refresh()
    assert (config.error, config.values.policy) == (None, "deny-all")


KEYS = ["policy", "launcher", "harness", "harness.x", "harness.x.argv", "harness.demo.env", '""']
KEYS += ["harness.x.kind", "harness.demo.env.K", "notify_command", "idle_agent_secs", "policy.x"]
VALUES = ['"ask"', '""', '"~\\u0000"', "-1", "inf", "true", "[]", '[""]', "[[1]]", "{}", "07:00:00"]
VALUES += ['{ base64 = "!" }', '["~nobody/x"]', '{ "" = "" }']


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=3))
def test_any_value_under_any_key_is_taken_or_explained(read, settings):
    config = read("\n".join(f"{key} = {value}" for key, value in settings.items()))
    assert config.was_ever_valid or (config.error.message and config.error.hint)


@pytest.mark.parametrize(
    ("text", "problem", "hint"),
    [
        ("max_running_turns = -1", "max_running_turns", "0 for no limit"),
        ('stall_secs = "15m"', "stall_secs", "in seconds"),
        ("max_runing_turns = 2", "unknown key", "max_running_turns"),
        ("daily_budget = 200", "has no unit", '"200usd"'),
        ('daily_budget = "20 euros"', "20 euros", '"200usd"'),
        ("[pools]\nbuild = 0", "pools.build", "at least 1"),
        ('[pools]\n"my pool" = 2', "my pool", "letters, digits"),
        ("[pools]\nbuild = 2\nmax_hops = 5", "max_hops is a setting", "above the line [pools]"),
    ],
)
def test_a_bad_limit_gets_an_error_with_the_right_form(tmp_path, text, problem, hint):
    (path := tmp_path / "config.toml").write_text(text)
    error = Config(str(path)).error
    assert problem in error.message
    assert hint in error.hint


def test_a_file_that_is_empty_only_while_it_is_saved_lifts_no_limit(tmp_path, monkeypatch):
    (path := tmp_path / "config.toml").write_text("max_running_turns = 1")
    config = Config(str(path))
    path.write_text("")
    monkeypatch.setattr("time.sleep", lambda _: path.write_text("max_running_turns = 2"))
    config.refresh()
    assert config.values.max_running_turns == 2
