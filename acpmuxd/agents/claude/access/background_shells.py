"""Runs a `run_in_background` command as a task of the hub's, with the foreground's shell state.

The line that starts the task runs in Claude Code's own shell. It first writes that shell's
functions, aliases and options to a file, which the task's bash reads as its BASH_ENV and deletes.
So the task's command stays the one that was allowed.
"""

import shlex

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import ToolInput
from acpmuxd.common.types import Json

STARTED_TEXT = (
    "That is the id of an acpmux task, which runs in the background. You get one message when it "
    "ends, so end your turn instead of polling. bg_output reads it and bg_stop stops it."
)

_PRINT_CLEAN_UP = r"""
builtin echo 'command -p rm -f -- "$BASH_ENV"; unset BASH_ENV'
[ -z "${BASH_ENV-}" ] || builtin printf 'export BASH_ENV=%q\n' "$BASH_ENV"
"""
# Functions come before aliases, which their text has already been through. Job control would put
# the task's children out of reach of its stop.
_PRINT_BASH_STATE = r"""
builtin echo 'shopt -s extglob'
builtin declare -f
for _acpmux in $(builtin compgen -v); do
  case $_acpmux in _acpmux*|BASH*|FUNCNAME|PIPESTATUS) continue;; esac
  builtin printf 'declare -p %s >/dev/null 2>&1 || ' "$_acpmux"
  builtin declare -p "$_acpmux" 2>/dev/null || builtin echo :
done
builtin alias -p
builtin shopt -p
for _acpmux in ${SHELLOPTS//:/ }; do
  case $_acpmux in monitor|onecmd) ;; *) builtin echo "set -o $_acpmux";; esac
done
"""
_PRINT_SWITCH_TO_ZSH = r"""
builtin printf '[ -z "${BASH_EXECUTION_STRING-}" ] || exec %q -c %q zsh %s\n' \
  "${${:-/proc/$$/exe}:A}" 'source "$BASH_ENV"; eval "shift; $1"' '"$BASH_EXECUTION_STRING"'
"""
_PRINT_ZSH_STATE = r"""
builtin echo '{'
builtin typeset -f
builtin alias -L
builtin alias -sL
for _acpmux in $(builtin setopt); do
  case $_acpmux in (login|monitor|interactive) ;; (*) builtin echo "builtin setopt $_acpmux";; esac
done
builtin echo '}'
"""
_IN_BASH = shlex.quote(_PRINT_CLEAN_UP + _PRINT_BASH_STATE)
_IN_ZSH = shlex.quote(_PRINT_SWITCH_TO_ZSH + _PRINT_CLEAN_UP + _PRINT_ZSH_STATE)
_SAVE_STATE = (
    "_acpmux_state=$(command -p mktemp -t acpmux-shell.XXXXXXXX) && "
    f'(if [ -n "${{ZSH_VERSION-}}" ]; then eval {_IN_ZSH}; else eval {_IN_BASH}; fi) '
    '>| "$_acpmux_state"'
)


def background_command(tool_name: str, arguments: Json) -> str | None:
    """Returns the command of a Bash call that asks to run in the background."""
    given = ToolInput.parse(arguments)
    return (given.command or None) if tool_name == "Bash" and given.run_in_background else None


def as_task(claude: ClaudeConnection, shell: Json, grant: str) -> Json:
    """Returns the Bash input that starts `shell` as a task, from Claude Code's own shell."""
    description = ToolInput.parse(shell).description
    arguments = ["bg", "start", "--grant", grant, f"--description={description}"]
    start = shlex.join([*claude.setup.client_argv, *arguments, "--", shell["command"]])
    command = (
        f'{_SAVE_STATE} && BASH_ENV="$_acpmux_state" {start} && echo {shlex.quote(STARTED_TEXT)} '
        '|| { command -p rm -f -- "$_acpmux_state"; false; }'
    )
    kept = {key: shell[key] for key in shell if key not in ("run_in_background", "timeout")}
    return kept | {"command": command}
