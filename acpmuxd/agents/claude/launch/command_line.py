"""Builds Claude Code's command line and environment."""

import os

import orjson

from acpmuxd.agents.claude.access.hooks import BARE_FLAG, BARE_VARIABLE
from acpmuxd.agents.claude.connection import ClaudeState
from acpmuxd.agents.claude.launch import transcripts
from acpmuxd.agents.claude.launch.folder_trust import trust_for
from acpmuxd.agents.harnesses import Harness
from acpmuxd.agents.translator import OWN_TOOL_PREFIX, OWN_TOOLS, Launch, Setup
from acpmuxd.common.errors import Refusal


def launch(harness: Harness, setup: Setup, env: dict[str, str]) -> Launch:
    try:
        transcripts.restore(setup, env)
    except OSError as error:
        raise Refusal(
            "agent.start_failed",
            f"Claude Code's transcript of this chat cannot be opened: {error}",
            "The context is kept. Fix that file or its folder, and send again.",
        ) from None
    trust = trust_for(setup, env)
    own_tools = [OWN_TOOL_PREFIX + tool for tool in sorted(OWN_TOOLS)]
    argv = [
        *(word for word in harness.argv if word != BARE_FLAG),
        "--print",
        "--verbose",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--include-partial-messages",
        "--include-hook-events",
        "--permission-prompt-tool=stdio",
        # Always given, since the person's settings may choose a mode that acts unasked.
        f"--permission-mode={setup.mode or 'default'}",
        f"--allowedTools={','.join(own_tools + trust.allow_rules)}",
        *trust.flags,
        *([f"--model={setup.model}"] if setup.model else []),
        *([f"--resume={setup.context_id}"] if setup.context_id else []),
    ]
    env = {name: value for name, value in env.items() if name != BARE_VARIABLE} | trust.env
    left_out = [os.path.relpath(path, os.path.realpath(setup.cwd)) for path in trust.left_out]
    state = ClaudeState(
        folder_is_trusted=trust.is_trusted_itself,
        git_is_unsafe=trust.git_is_unsafe,
        added_parent=trust.added_parent,
        ask_rules=trust.ask_rules,
    )
    return Launch(argv, env, left_out, first_state=orjson.dumps(state))


def keep_context(setup: Setup, env: dict[str, str]) -> None:
    transcripts.keep(setup, env)
