"""Running the real agents with no account: a scratch home, a made-up key and the mock model.

Install them with `npm ci` in tests/agents. For a hub:

    with MockModel() as model:
        config = harness_config("claude", tmp_path / "home", model.url)  # Append to config.toml.

The agent also inherits the environment of whoever creates its chat, so give that a cleared one.
"""

import json
from pathlib import Path

PROGRAMS = Path(__file__).parents[1] / "agents" / "node_modules" / ".bin"
KINDS = {"claude": "claude", "codex": "acp", "gemini": "acp", "opencode": "acp"}
ARGV = {
    "claude": [str(PROGRAMS / "claude")],
    "codex": [str(PROGRAMS / "codex-acp")],
    "gemini": [str(PROGRAMS / "gemini"), "--acp"],
    "opencode": [str(PROGRAMS / "opencode"), "acp"],
}
CODEX_MODELS = {"direct": "mock", "code-mode": "gpt-6.2-sol"}
"""Codex lets a model that it does not know call tools directly, and a current one by script."""
codex_model = CODEX_MODELS["code-mode"]
"""The fixture `either_codex_model` changes it."""

SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "made-up"}
"""With these variables, Claude Code takes its account for a subscription."""

_CODEX_CONFIG = """\
model = "{model}"
model_provider = "mock"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false
apps = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-flash"},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
}


def _write(path: Path, text: str) -> None:
    """A second agent in the same home finds what the first, or the test, left there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def agent_environment(harness: str, home: Path, model_url: str) -> dict[str, str]:
    """The whole environment of a built-in harness. It creates `home`."""
    for program in (Path(ARGV[harness][0]), PROGRAMS / "node"):
        assert program.exists(), f"{program.name} is missing: run `npm ci` in tests/agents"
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    env = {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": f"{PROGRAMS}:/usr/bin:/bin",
        "SHELL": "/bin/bash",
    }
    if harness == "codex":
        settings = _CODEX_CONFIG.format(url=model_url, model=codex_model)
        _write(home / ".codex/config.toml", settings)
        return env | {"OPENAI_API_KEY": "made-up", "NO_BROWSER": "1"}
    if harness == "gemini":
        _write(home / ".gemini/settings.json", json.dumps(_GEMINI_SETTINGS))
        return env | {"GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": model_url}
    if harness == "opencode":
        options = {"baseURL": f"{model_url}/v1", "apiKey": "made-up"}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"m": {"name": "m"}}}
        settings = json.dumps({"model": "mock/m", "provider": {"mock": provider}})
        _write(home / ".config/opencode/opencode.json", settings)
        offline = ("MODELS_FETCH", "DEFAULT_PLUGINS", "AUTOUPDATE", "LSP_DOWNLOAD")
        # It installs a package into each of its config folders.
        env["npm_config_offline"] = "true"
        return env | {f"OPENCODE_DISABLE_{name}": "1" for name in offline}
    return env | {
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def harness_config(harness: str, home: Path, model_url: str, **more_env: str) -> str:
    """A config.toml table that points a built-in harness at the mock model."""
    env = agent_environment(harness, home, model_url) | more_env
    pairs = ", ".join(f"{name} = {json.dumps(value)}" for name, value in env.items())
    return (
        f'\n[harness.{harness}]\nkind = "{KINDS[harness]}"\n'
        f"argv = {json.dumps(ARGV[harness])}\nenv = {{ {pairs} }}\n"
    )
