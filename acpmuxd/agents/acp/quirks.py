"""The points at which a particular agent departs from plain ACP, or adds to it."""

from acpmuxd.agents.acp.frames import PromptResult, Session, TokenCounts
from acpmuxd.agents.acp.state import AcpState, AcpTurn
from acpmuxd.agents.translator import Setup, Translator, is_own_tool
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import Failure


class Quirks:
    """The behaviour of a plain ACP agent. Each harness's subclass overrides what differs.

    An instance holds no state, since only `AcpState` outlasts a restart of the hub.
    """

    agent_name = ""
    """The name that the agent gives in `initialize`."""
    program = ""
    """The harness's `runs`, if the agent asks about everything only with the hub's launch."""
    leaves_calls_running = False
    """The model can end a turn while one of its calls waits at the hub's gate."""
    sends_status_as_chunks = False
    """A message chunk without a `messageId` may not be the model's, so `intercept` must see it."""
    reports_each_call = False
    """A `usage_update` follows each model call, and its `used` is that call's tokens."""
    cuts_instructions = False
    """The model sees too little of an MCP server's instructions for a briefing."""
    restores_cost = True
    """The cost of a restored session goes on from its earlier total, and not from zero."""
    session_list_limit = 0
    """The most sessions that `session/list` gives, if only that list shows a session to be gone."""

    def launch_probe(self, setup: Setup) -> tuple[str, Json] | None:
        """Returns the method and params of a request whose answer `check_probe` is to judge."""
        return None

    def check_probe(
        self, agent: Translator[AcpState], result: object, failure: Failure | None
    ) -> str | None:
        """Returns why the agent may not start, given its answer to `launch_probe`."""
        return None

    def check_session(self, agent: Translator[AcpState], session: Session) -> str | None:
        """Returns why the agent may not start, given the session that it has opened."""
        return None

    def check_server_name(self, name: str) -> str | None:
        """Returns why an MCP server of this name must be left out."""
        return None

    def says_session_is_gone(self, message: str) -> bool:
        """True if an error's message is this agent's own wording for an unknown session."""
        return False

    def escape(self, text: str) -> str:
        """Returns a literal prompt's text with whatever the agent would act on escaped."""
        return text

    def intercept(self, agent: Translator[AcpState], kind: str, update: Json) -> bool:
        """Sees each valid update of the chat's session. Returns True to keep it from clients."""
        return False

    def parent_call(self, meta: Json) -> str:
        """Returns the id of the call that started the subagent whose update has this `_meta`."""
        return ""

    def ends_own_turn(self, usage: Json) -> bool:
        """True if a `usage_update` marks the end of a turn that the agent started by itself."""
        return False

    def turn_tokens(self, result: PromptResult) -> list[tuple[str, TokenCounts]]:
        """Returns a turn's tokens by model. An empty name stands for the session's model."""
        models = result.meta.quota.by_model
        return [(models[0].model if len(models) == 1 else "", result.usage)]

    def keeps_prompt(self, turn: AcpTurn) -> bool:
        """True if this failed turn's prompt and steers are known to stay in the model's context."""
        return False

    def names_own_tool(self, call: Json) -> bool:
        """True if a tool call, in an update or a request, names one of the hub's MCP tools."""
        return is_own_tool(call.get("name") or "")

    def starts_own_tool(self, call: Json) -> bool:
        """Like `names_own_tool`, for a call's first update. Some agents say it only there."""
        return self.names_own_tool(call)

    def is_housekeeping(self, call: Json) -> bool:
        """True if a call's first update shows something that the agent does, and not its model."""
        return False

    def starts_compaction(self, call: Json) -> bool:
        """True if a call's first update shows that the agent compacts its context."""
        return False

    def unwrap_result(self, call: Json) -> None:
        """Rewrites the result of one of the hub's tools, in place, into the shape that MCP gave."""

    def amend_request(self, call: Json) -> Json:
        """Returns a permission request's call with what the agent means but does not say."""
        return call

    def gate_inputs(self, setup: Setup, call: Json) -> tuple[Json, ...]:
        """Returns the `rawInput` of each request at the hub's gate that would cover `call`."""
        return ()


def needs_launch_settings(setup: Setup) -> bool:
    """True if the agent needs the hub's settings: to ask, or to keep an untrusted folder's out."""
    return setup.must_ask or setup.trusted_folder is None


def lacks_launch_settings(title: str, program: str) -> str:
    """Returns the reason to refuse an agent that the hub's settings did not reach."""
    return (
        f"this agent is {title}, and it lacks the settings that make it ask. Add "
        f'runs = "{program}" to its harness\'s config, and let a wrapper pass its environment on'
    )
