"""Running the real agents with no account: a scratch home, a made-up key and the mock model.

Install them with `npm ci` in tests/agents. For a hub:

    with MockModel() as model:
        config = harness_config("claude", tmp_path / "home", model.url)  # Append to config.toml.

The agent also inherits the environment of whoever creates its chat, so give that a cleared one.
"""

import json
from pathlib import Path

PROGRAMS = Path(__file__).parents[1] / "agents" / "node_modules" / ".bin"
KINDS = {"claude": "claude", "codex": "acp"}
ARGV = {"claude": [str(PROGRAMS / "claude")], "codex": [str(PROGRAMS / "codex-acp")]}

_CODEX_CONFIG = """\
model = "mock"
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


def agent_environment(harness: str, home: Path, model_url: str) -> dict[str, str]:
    """The whole environment of the built-in harness "claude" or "codex". It creates `home`."""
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
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex" / "config.toml").write_text(_CODEX_CONFIG.format(url=model_url))
        return env | {"OPENAI_API_KEY": "made-up", "NO_BROWSER": "1"}
    return env | {
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "made-up",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def harness_config(harness: str, home: Path, model_url: str, **more_env: str) -> str:
    """A config.toml table that points the harness "claude" or "codex" at the mock model."""
    env = agent_environment(harness, home, model_url) | more_env
    pairs = ", ".join(f"{name} = {json.dumps(value)}" for name, value in env.items())
    return (
        f'\n[harness.{harness}]\nkind = "{KINDS[harness]}"\n'
        f"argv = {json.dumps(ARGV[harness])}\nenv = {{ {pairs} }}\n"
    )
