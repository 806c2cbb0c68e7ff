"""The variables and settings that agents and tasks are started with."""

import os
import re
import shutil
import sys
from hashlib import blake2b

from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import OWN_MCP_SERVER, Setup
from acpmuxd.common.errors import Refusal
from acpmuxd.core.chat import Chat
from acpmuxd.hub.places import Home
from acpmuxd.store.chats import Secrets

CLIENT_ARGV = [sys.executable, "-E", "-P", "-m", "acpmuxctl"]

_OF_ANOTHER_PROCESS = (
    *("ACPMUX_SESSION_ID", "ACPMUX_SESSION_NAME", "ACPMUX_SESSION_TOKEN", "ACPMUX_TASK_ID"),
    *("NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "INVOCATION_ID", "JOURNAL_STREAM"),
    *("LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"),
    # What Claude Code tells its own shells. A chat made from one is no part of that session.
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_ENTRYPOINT"),
    *("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_EXECPATH"),
    *("CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_CHILD_NOTES_DIR"),
    *("CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN"),
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
)
_OF_AN_ACCOUNT = re.compile(
    r"HOME|XDG_DATA_HOME|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH|USE)_.*|AWS_(PROFILE|ACCESS_KEY_ID)"
    r"|(ANTHROPIC|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE)_.*|.*_(API_KEY|BASE_URL)"
)


def credentials(env: dict[str, str]) -> str:
    """Returns a hash of the variables that choose an agent's login and its API's address."""
    chosen = sorted(pair for pair in env.items() if _OF_AN_ACCOUNT.fullmatch(pair[0]))
    return blake2b(ascii(chosen).encode(), digest_size=8).hexdigest()


def inheritable(env: dict[str, str] | None) -> dict[str, str]:
    """Returns `env`, or with None the hub's own, without the variables of another process."""
    given = os.environ if env is None else env
    return {name: value for name, value in given.items() if name not in _OF_ANOTHER_PROCESS}


def identity(socket: str, chat: Chat, secrets: Secrets) -> dict[str, str]:
    """Returns the variables with which a process proves that it belongs to the chat."""
    return {
        "ACPMUX_SOCKET": socket,
        "ACPMUX_SESSION_ID": chat.id,
        "ACPMUX_SESSION_NAME": chat.name,
        "ACPMUX_SESSION_TOKEN": secrets.token,
    }


def setup_for(home: Home, chat: Chat, secrets: Secrets) -> Setup:
    variables = identity(home.socket, chat, secrets)
    own_server = {
        "name": OWN_MCP_SERVER,
        "command": CLIENT_ARGV[0],
        "args": [*CLIENT_ARGV[1:], "mcp"],
        "env": [{"name": k, "value": v} for k, v in variables.items()],
    }
    servers = [own_server, *secrets.mcp_servers]
    return Setup(
        chat.cwd,
        servers,
        CLIENT_ARGV,
        chat.context_id,
        chat.model,
        chat.mode or chat.asking_mode,
        chat.must_ask,
        chat.asks_every_command,
        chat.trusted_folder,
        home.private_paths,
        home.context_folder(chat.id),
        chat.name,
        denies_all=chat.policy == "deny-all",
        context_cost_usd=chat.context_cost_usd,
    )


def of_agent(socket: str, chat: Chat, secrets: Secrets, harness: Harness) -> dict[str, str]:
    env = harness.default_env | secrets.env | harness.env | identity(socket, chat, secrets)
    return env | {"PWD": chat.cwd}


def check_chat_folder(cwd: str) -> None:
    if not os.path.isdir(cwd):
        hint = "Make that folder, or start a chat in another with --cwd."
        raise Refusal("session.folder_missing", f"the folder {cwd} does not exist", hint)


def check_program(name: str, harness: Harness, env: dict[str, str], cwd: str) -> None:
    program, path = harness.argv[0], (env | harness.env).get("PATH", os.defpath)
    folders = ":".join(os.path.join(cwd, folder) for folder in path.split(":"))
    if (
        shutil.which(os.path.join(cwd, program) if "/" in program else program, path=folders)
        is None
    ):
        shown = path.encode(errors="replace").decode()
        raise Refusal(
            "harness.program_missing",
            f"the program {program} of the harness {name} was not found on the PATH {shown}",
            f"Install it with: {harness.install_hint}"
            if harness.install_hint
            else f"Install it, or fix argv under [harness.{name}] in the config file.",
        )
