"""An ACP agent with no model, for trying the hub, testing it and timing it.

It answers a prompt with `echo: ` and its first 100 characters, on one line. If any line of the
prompt starts with `demo:`, it plays those lines in order instead. So an agent message's body is
played, as is each of several joined in one prompt, and a digest's quoted bodies are not. A briefing
is neither played nor echoed.

    demo:say TEXT             one message chunk, with no newline added; `\\n` in TEXT is one
    demo:think TEXT           one thought chunk
    demo:chunks N [PER_SEC]   N message chunks: "0 ", "1 ", ...
    demo:sleep SECONDS        stays silent; a cancel ends it
    demo:wait PATH            holds the turn until PATH exists, playing steers meanwhile
    demo:tool TITLE           a tool call that completes unasked
    demo:hang TITLE           a tool call that stays open and silent; a cancel ends it
    demo:ask KIND TITLE       asks permission for a call of that ACP kind (read, edit, execute...),
                              then says "allowed" or "denied"
    demo:run COMMAND          asks, runs a shell line, then says its output and "exit N" or "denied"
    demo:mcp TOOL [JSON]      calls a tool of the MCP server `acpmux`, and says its text
    demo:reply [NAME]         from the next prompt on, thanks each chat that sends it a message,
                              or sends that thank-you to NAME
    demo:usage IN OUT [COST]  reports that many input and output tokens, and dollars
    demo:fail [KIND] MESSAGE  fails the turn; KIND is `login`, `unavailable` or `rate_limit`, which
                              may be followed by the seconds until the limit resets
    demo:exit CODE            the process exits at once
    demo:later SECONDS TEXT   says TEXT that long after the turn has ended: a background turn

A steer is echoed or played during a `demo:wait`, or else after the prompt's script. The permission
options are allow_once, allow_always and reject_once. The models are small and large; the modes are
default, plan and auto, which never asks.

With ACPMUX_DEMO_LOG=FILE it appends `{event, text, pid, chat, session, at}` as a JSON line for all
that reaches it, before acting on it. The events are start, new, resume, load, prompt, steer,
steer_refused, cancel, permission, set_mode and set_model. `text` is the whole prompt or steer (its
blocks joined by newlines), the chosen option, the mode or the model; `chat` is the chat's name.

With ACPMUX_DEMO_OUTAGE=FILE, every prompt fails as `demo:fail` with FILE's text while FILE exists.

It runs as `python -I -S demo.py`, so it uses the standard library only.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
import threading
import time

TYPE_CHECKING = False  # Importing typing would cost a fifth of the start-up time.
if TYPE_CHECKING:
    from collections.abc import Callable
    from subprocess import Popen
    from typing import Any

    Json = dict[str, Any]

MODES = ("default", "plan", "auto")
MODELS = ("small", "large")
ERROR_CODES = {"login": -32000, "rate_limit": 429, "unavailable": 503}
BRIEFING_START = "[message from acpmux: your briefing"
ECHO_CHARACTERS = 100
CONTEXT_TOKENS = 200_000
LOG = os.environ.get("ACPMUX_DEMO_LOG")
OUTAGE = os.environ.get("ACPMUX_DEMO_OUTAGE", "")
SENDER = r"(?m)^(?:\[message from ([^\s:]+)|### (\S+) .*promptId )"
"""The sender's name in a message's header, or in a digest's heading."""


class RpcError(Exception):
    def __init__(self, code: int, message: str, **data: str) -> None:
        self.code, self.message = code, message
        if data:
            self.data = data


class Cancelled(Exception):
    pass


def text_of(blocks: list[Json]) -> str:
    return "\n".join(block["text"] for block in blocks if block["type"] == "text")


def echo(text: str) -> str:
    return "echo: " + " ".join(text[: 10 * ECHO_CHARACTERS].split())[:ECHO_CHARACTERS]


def outage() -> str | None:
    try:
        with open(OUTAGE) as file:
            return file.read().strip()
    except FileNotFoundError:
        return None


class Agent:
    """The agent's side of ACP. The main thread reads frames, and each turn has its own thread."""

    def __init__(self) -> None:
        self.session = ""
        self.mcp_servers: list[Json] = []
        self.mode, self.model = MODES[0], MODELS[0]
        self.ids = itertools.count()
        self.changed = threading.Condition()
        self.running = self.cancelled = False
        self.steers: list[str] = []
        self.answers: dict[int, Json] = {}
        self.after_turn: list[threading.Timer] = []
        self.usage: dict[str, int] = {}
        """The tokens of the running turn."""

    def log(self, event: str, text: str = "") -> None:
        if LOG:
            entry = {"event": event, "pid": os.getpid(), "text": text, "at": time.time()}
            entry |= {"chat": os.environ.get("ACPMUX_SESSION_NAME"), "session": self.session}
            with open(LOG, "ab", buffering=0) as log:
                log.write(json.dumps(entry).encode() + b"\n")

    def write(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    def send(self, **frame: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")

    def update(self, kind: str, /, **fields: Any) -> None:
        params = {"sessionId": self.session, "update": {"sessionUpdate": kind, **fields}}
        self.send(method="session/update", params=params)

    def say(self, text: str, kind: str = "agent_message_chunk") -> None:
        self.update(kind, content={"type": "text", "text": text})

    def request(self, method: str, **params: Any) -> Json:
        number = next(self.ids)
        self.send(id=number, method=method, params={"sessionId": self.session, **params})
        with self.changed:
            self.changed.wait_for(lambda: number in self.answers or self.cancelled)
            if self.cancelled:
                raise Cancelled
            return self.answers.pop(number)

    def serve(self) -> None:
        self.log("start")
        for line in sys.stdin.buffer:
            with self.changed:
                self.receive(json.loads(line))
                self.changed.notify_all()

    def receive(self, frame: Json) -> None:
        if "method" not in frame:
            self.answers[frame["id"]] = frame
            return
        name = frame["method"].rpartition("/")[2]
        if name == "prompt":
            self.begin_turn(frame["id"], frame["params"]["prompt"])
        elif name == "cancel":
            self.on_cancel()
        elif "id" in frame:
            try:
                if not hasattr(self, f"on_{name}"):
                    raise RpcError(-32601, f"Method not found: {frame['method']}")
                self.send(id=frame["id"], result=getattr(self, f"on_{name}")(frame["params"]))
            except RpcError as error:
                self.send(id=frame["id"], error=vars(error))

    def on_initialize(self, params: Json) -> Json:
        return {
            "protocolVersion": 1,
            "agentInfo": {"name": "acpmux-demo", "version": "1"},
            "agentCapabilities": {
                "loadSession": True,
                "sessionCapabilities": {"resume": {}},
                "promptCapabilities": {"image": True, "audio": True, "embeddedContext": True},
            },
            "_meta": {"steering": {"supported": True}},
        }

    def config_options(self) -> list[Json]:
        model = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        options = [{"value": name, "name": name} for name in MODELS]
        return [{**model, "currentValue": self.model, "options": options}]

    def open_session(self, event: str, params: Json) -> Json:
        self.session = params.get("sessionId") or os.urandom(8).hex()
        self.mcp_servers = params.get("mcpServers", [])
        self.log(event)
        modes = [{"id": name, "name": name} for name in MODES]
        return {
            "modes": {"currentModeId": self.mode, "availableModes": modes},
            "configOptions": self.config_options(),
        }

    def on_new(self, params: Json) -> Json:
        return {**self.open_session("new", params), "sessionId": self.session}

    def on_resume(self, params: Json) -> Json:
        return self.open_session("resume", params)

    def on_load(self, params: Json) -> Json:
        result = self.open_session("load", params)
        if LOG:  # The log is all the memory that this agent has.
            with open(LOG, "rb") as log:
                for entry in (json.loads(line) for line in log if line.endswith(b"\n")):
                    if entry["event"] == "prompt" and entry["session"] == self.session:
                        self.say(entry["text"], "user_message_chunk")
                        self.say(echo(entry["text"]))
        return result

    def on_set_mode(self, params: Json) -> Json:
        self.log("set_mode", params["modeId"])
        if params["modeId"] not in MODES:
            raise RpcError(-32602, f"the modes are {', '.join(MODES)}")
        self.mode = params["modeId"]
        return {}

    def on_set_config_option(self, params: Json) -> Json:
        self.log("set_model", params["value"])
        if params["configId"] != "model" or params["value"] not in MODELS:
            raise RpcError(-32602, f"the models are {', '.join(MODELS)}")
        self.model = params["value"]
        return {"configOptions": self.config_options()}

    def takes_steers(self) -> bool:
        return self.running and not self.cancelled

    def on_steering(self, params: Json) -> Json:
        text = text_of(params["prompt"])
        if not self.takes_steers():
            self.log("steer_refused", text)
            return {"outcome": "promptRequired", "reason": "noRunningTurn"}
        self.log("steer", text)
        self.steers.append(text)
        return {"outcome": "injected"}

    def on_cancel(self) -> None:
        self.log("cancel")
        self.cancelled = self.running

    def begin_turn(self, number: int, blocks: list[Json]) -> None:
        self.log("prompt", text_of(blocks))
        is_briefed = text_of(blocks[:1]).startswith(BRIEFING_START)
        text = text_of(blocks[1:] if is_briefed else blocks)
        if self.running:
            self.send(id=number, error={"code": -32600, "message": "a turn is already running"})
            return
        self.running = True
        threading.Thread(target=self.run_turn, args=(number, text), daemon=True).start()

    def run_turn(self, number: int, text: str) -> None:
        try:
            self.play_prompt(text)
            while True:
                with self.changed:  # Held, so that no steer is accepted and then left unplayed.
                    if not self.steers and not self.cancelled:
                        return self.end_turn(id=number, result={"stopReason": "end_turn"})
                self.play_steers()
        except Cancelled:
            self.end_turn(id=number, result={"stopReason": "cancelled"})
        except RpcError as error:
            self.end_turn(id=number, error=vars(error))
        except Exception as error:  # Whatever went wrong, a turn left open would hang its chat.
            self.end_turn(id=number, error={"code": -32602, "message": f"bad script: {error!r}"})

    def end_turn(self, **response: Any) -> None:
        with self.changed:
            if self.usage and "result" in response:
                response["result"]["usage"] = self.usage
            self.usage = {}
            self.running = self.cancelled = False
            self.steers.clear()
            self.send(**response)
            while self.after_turn:
                self.after_turn.pop(0).start()

    def play_prompt(self, text: str) -> None:
        self.play(text)

    def play_steers(self) -> None:
        self.check_cancelled()
        while self.steers:
            self.play(self.steers.pop(0))

    def play(self, text: str) -> None:
        script = [line[5:] for line in text.split("\n") if line.startswith("demo:")]
        if not script:
            self.say(echo(text))
        for line in script:
            self.check_cancelled()
            verb, _, rest = line.partition(" ")
            if not hasattr(self, f"do_{verb}"):
                raise RpcError(-32602, f"there is no directive demo:{verb}")
            getattr(self, f"do_{verb}")(rest)

    def check_cancelled(self) -> None:
        if self.cancelled:
            raise Cancelled

    def pause(self, seconds: float | None) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.cancelled, seconds)
        self.check_cancelled()

    def wait_until(self, done: Callable[[], bool]) -> None:
        while not done():
            self.play_steers()
            self.pause(0.01)


class Demo(Agent):
    """The agent with its directives: the method `do_NAME` plays `demo:NAME`."""

    mcp: Popen[bytes] | None = None
    outage: str | None = None
    cost = 0.0
    reply_to: str | None = None
    """Who gets the thank-you for a message. Empty means its sender."""

    def begin_turn(self, number: int, blocks: list[Json]) -> None:
        self.outage = outage()  # Before the log, whose reader may end the outage at once.
        super().begin_turn(number, blocks)

    def play_prompt(self, text: str) -> None:
        if self.outage is not None:
            self.do_fail(self.outage)
        super().play_prompt(text)

    def play(self, text: str) -> None:
        reply_to = self.reply_to
        super().play(text)
        if reply_to is None:
            return
        for sender in map("".join, re.findall(SENDER, text)):
            if sender != "acpmux":
                self.check_cancelled()
                self.say("\n")
                thanks = {"to": reply_to or sender, "text": f"Thank you, {sender}!"}
                self.do_mcp(f"send {json.dumps(thanks)}")

    def do_reply(self, name: str) -> None:
        self.reply_to = name.strip()

    def do_usage(self, arguments: str) -> None:
        given, produced, *cost = arguments.split()
        tokens = {"inputTokens": int(given), "outputTokens": int(produced)}
        used = tokens["totalTokens"] = sum(tokens.values())
        self.usage = {name: self.usage.get(name, 0) + tokens[name] for name in tokens}
        self.cost += sum(map(float, cost))
        total = {"cost": {"amount": self.cost, "currency": "USD"}} if cost else {}
        self.update("usage_update", used=used, size=CONTEXT_TOKENS, **total)

    def do_say(self, text: str) -> None:
        self.say(text.replace("\\n", "\n"))

    def do_think(self, text: str) -> None:
        self.say(text.replace("\\n", "\n"), "agent_thought_chunk")

    def do_chunks(self, arguments: str) -> None:
        count, _, per_second = arguments.partition(" ")
        update = {"sessionUpdate": "agent_message_chunk"}
        params = {"update": {**update, "content": {"type": "text", "text": "%d "}}}
        frame = {"jsonrpc": "2.0", "method": "session/update"}
        line = json.dumps({**frame, "params": {"sessionId": self.session, **params}}).encode()
        line += b"\n"
        started = time.monotonic()
        for index in range(int(count)):
            if per_second:
                self.pause(started + index / float(per_second) - time.monotonic())
            self.check_cancelled()
            self.write(line % index)

    def do_sleep(self, seconds: str) -> None:
        self.pause(float(seconds))

    def do_wait(self, path: str) -> None:
        self.wait_until(lambda: os.path.exists(path))

    def start_tool(self, kind: str, title: str, **fields: Any) -> Json:
        call = {"toolCallId": os.urandom(6).hex(), "kind": kind, "title": title, **fields}
        self.update("tool_call", status="pending", **call)
        return call

    def end_tool(self, call: Json, ok: bool, **fields: Any) -> None:
        status = "completed" if ok else "failed"
        self.update("tool_call_update", toolCallId=call["toolCallId"], status=status, **fields)

    def is_allowed(self, call: Json) -> bool:
        if self.mode == "auto":
            return True
        names = {"allow_once": "Allow", "allow_always": "Always allow", "reject_once": "Deny"}
        options = [{"optionId": kind, "kind": kind, "name": name} for kind, name in names.items()]
        answer = self.request("session/request_permission", toolCall=call, options=options)
        choice: str = answer["result"]["outcome"].get("optionId", "cancelled")
        self.log("permission", choice)
        return choice.startswith("allow")

    def do_tool(self, title: str) -> None:
        self.end_tool(self.start_tool("other", title), True)

    def do_hang(self, title: str) -> None:
        self.start_tool("other", title)
        self.pause(None)

    def do_ask(self, arguments: str) -> None:
        kind, _, title = arguments.partition(" ")
        call = self.start_tool(kind, title)
        allowed = self.is_allowed(call)
        self.end_tool(call, allowed)
        self.say("allowed" if allowed else "denied")

    def do_run(self, command: str) -> None:
        from subprocess import DEVNULL, PIPE, STDOUT, run

        call = self.start_tool("execute", command, rawInput={"command": command})
        if not self.is_allowed(call):
            self.end_tool(call, False)
            self.say("denied")
            return
        done = run(command, shell=True, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)
        self.end_tool(call, done.returncode == 0)
        self.say(f"{done.stdout.decode(errors='replace')}exit {done.returncode}")

    def ask_mcp(self, method: str, **params: Any) -> Json:
        assert self.mcp
        assert self.mcp.stdin
        assert self.mcp.stdout
        frame: Json = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            frame["id"] = next(self.ids)
        self.mcp.stdin.write(json.dumps(frame).encode() + b"\n")
        self.mcp.stdin.flush()
        answer: Json = {}
        while answer.get("id") != frame.get("id"):
            answer = json.loads(self.mcp.stdout.readline())
        return answer

    def start_mcp(self) -> None:
        from subprocess import PIPE, Popen

        server = {server["name"]: server for server in self.mcp_servers}["acpmux"]
        env = os.environ | {entry["name"]: entry["value"] for entry in server["env"]}
        self.mcp = Popen([server["command"], *server["args"]], env=env, stdin=PIPE, stdout=PIPE)
        client = {"name": "acpmux-demo", "version": "1"}
        self.ask_mcp("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.ask_mcp("notifications/initialized")

    def do_mcp(self, rest: str) -> None:
        tool, _, encoded = rest.partition(" ")
        arguments = json.loads(encoded or "{}")
        if self.mcp is None:
            self.start_mcp()
        title = str(arguments.get("description", tool))
        call = self.start_tool("other", title, name=f"mcp__acpmux__{tool}", rawInput=arguments)
        answer = self.ask_mcp("tools/call", name=tool, arguments=arguments)
        result = answer.get("result", {"isError": True})
        text = text_of(result["content"]) if "content" in result else answer["error"]["message"]
        content = [{"type": "content", "content": {"type": "text", "text": text}}]
        ok = not result.get("isError")
        self.end_tool(call, ok, content=content, rawOutput=result.get("structuredContent"))
        self.say(text)

    def do_fail(self, message: str) -> None:
        kind, _, rest = message.partition(" ")
        seconds, _, reason = rest.partition(" ")
        if kind == "rate_limit" and re.fullmatch(r"\d+(\.\d+)?", seconds):
            from datetime import UTC, datetime

            resets_at = datetime.fromtimestamp(time.time() + float(seconds), UTC).isoformat()
            raise RpcError(ERROR_CODES[kind], reason or kind, resetsAt=resets_at)
        if kind in ERROR_CODES:
            raise RpcError(ERROR_CODES[kind], rest or kind)
        raise RpcError(-32603, message or "failed")

    def do_exit(self, code: str) -> None:
        os._exit(int(code))

    def do_later(self, arguments: str) -> None:
        seconds, _, text = arguments.partition(" ")
        self.after_turn.append(threading.Timer(float(seconds), self.do_say, [text]))


def main(agent: Agent) -> None:
    agent.serve()
    os._exit(0)  # A turn's thread may hold the lock of stdout, which a normal exit waits for.


if __name__ == "__main__":
    main(Demo())
