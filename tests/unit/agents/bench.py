"""A translator that is saved and reloaded around every call, as if the hub died each time.

Whatever it emits is checked against the models of the `acp` package.
"""

from acp import schema

from acpmuxd.agents.dialects import open_translator, save
from acpmuxd.core.agent.commands import SendPrompt, SendSteer
from acpmuxd.core.agent.events import (
    BackgroundTurnEnded,
    BackgroundTurnStarted,
    PermissionAsked,
    PromptTaken,
    SteerRead,
    SteerRefused,
    TurnEnded,
    Update,
)

ACP_PARAMS = {
    "initialize": schema.InitializeRequest,
    "session/new": schema.NewSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/list": schema.ListSessionsRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
    "session/set_mode": schema.SetSessionModeRequest,
    "session/set_config_option": schema.SetSessionConfigOptionSelectRequest,
    "_session/steering": schema.PromptRequest,
}


def check_event(event):
    if isinstance(event, Update):
        assert event.kind == event.body["sessionUpdate"]
        schema.SessionNotification.model_validate({"sessionId": "s", "update": event.body})
    elif isinstance(event, PermissionAsked):
        request = {"sessionId": "s", "toolCall": event.tool_call, "options": event.options}
        schema.RequestPermissionRequest.model_validate(request)


def check_acp_frame(frame):
    assert frame["jsonrpc"] == "2.0"
    if "result" in frame:
        schema.RequestPermissionResponse.model_validate(frame["result"])
    elif "error" in frame:
        schema.Error.model_validate(frame["error"])
    elif frame["method"] not in ("session/set_model", "_codex/hooks/list"):  # Not in the schema.
        ACP_PARAMS[frame["method"]].model_validate(frame["params"])


class Bench:
    def __init__(self, kind, setup):
        self.kind, self.setup = kind, setup
        self.saved = None
        self.events, self.sent = [], []
        self._call(lambda translator: translator.begin())

    def write(self, frame):
        """Where a subclass passes a frame on to a process."""

    def _call(self, action):
        translator = open_translator(self.kind, self.setup, self.saved)
        action(translator)
        self.saved = save(translator)
        for event in translator.events:
            check_event(event)
        for frame in translator.outgoing:
            if self.kind == "acp":
                check_acp_frame(frame)
            self.write(frame)
        self.events += translator.events
        self.sent += translator.outgoing
        return translator.events

    def read(self, *frames):
        """Returns the events that these frames gave."""
        return [event for frame in frames for event in self._call(lambda t, f=frame: t.read(f))]

    def run_command(self, command):
        return self._call(lambda translator: translator.run_command(command))

    def prompt(self, text="hello", literal=False, delivery_id="prompt"):
        self.run_command(SendPrompt(delivery_id, [{"type": "text", "text": text}], literal))
        return delivery_id

    def steer(self, text="and this", literal=False, delivery_id="steer"):
        self.run_command(SendSteer(delivery_id, [{"type": "text", "text": text}], literal))
        return delivery_id

    def all(self, wanted):
        return [event for event in self.events if isinstance(event, wanted)]

    def marks(self):
        """The events that say whose turn it is."""
        hubs = PromptTaken | SteerRead | SteerRefused | TurnEnded
        return self.all(hubs | BackgroundTurnStarted | BackgroundTurnEnded)

    def updates(self, kind):
        return [event.body for event in self.all(Update) if event.kind == kind]

    def said(self):
        return "".join(
            event.body["content"]["text"]
            for event in self.all(Update)
            if event.kind == "agent_message_chunk" and not event.by_subagent
        )
