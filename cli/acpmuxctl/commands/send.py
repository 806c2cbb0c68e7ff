"""`acpmuxctl send`: sends one prompt and prints its reply. `new` and `run` use it too."""

import sys
from argparse import Namespace
from collections.abc import Callable

from acpmuxctl.commands.prompt_input import (
    prompt_content,
    warn_of_unconfirmed_files,
    warn_of_unread_stdin,
)
from acpmuxctl.failure import GAVE_UP, Failure
from acpmuxctl.output.console import console, discard
from acpmuxctl.remedies import command_prefix, resume_hint
from acpmuxctl.rpc.client import Client
from acpmuxctl.transcript.messages import ReplyText
from acpmuxctl.transcript.records import describe_block
from acpmuxctl.wire import Json, given, meta, new_key
from acpmuxd.common.text import one_line
from acpmuxd.common.wire import steers_by_default

# The hub gives these after it has looked the promptId up, or when no prompt can have that id.
_FINAL_REFUSALS = (
    "limit.queue_full",
    "prompt.id_conflict",
    "prompt.reserved",
    "session.closed",
    "session.not_found",
)


class PromptSender:
    def __init__(self, client: Client, chat: str, options: Json) -> None:
        self._client = client
        self._chat = chat
        self._options = {"promptId": new_key(), "afterSeq": 0, **options}
        self._is_id_chosen = "promptId" in options
        self._params: Json = {"sessionId": chat, "_meta": {"acpmux": self._options}}
        self._accepted: Json | None = None
        self._reply = ReplyText()
        self._requests_seen: set[str] = set()
        self._last_block: str | None = None
        self._is_answered = False

    def __enter__(self) -> "PromptSender":
        self._lost_calls_before = self._client.lost_calls
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        """Gives a failure exit status 3 and the prompt's id, if the prompt may still run."""
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            discard(sys.stdout)
            raise self._add_fate(Failure("client.os_error", str(error))) from None
        if isinstance(error, Failure) and error.reason != "client.usage":
            self._add_fate(error)

    def _add_fate(self, failure: Failure) -> Failure:
        if self._may_still_run(failure):
            failure.status, failure.details["promptId"] = GAVE_UP, self._options["promptId"]
            if failure.reason == "wait.timeout":
                failure.hint = ""
            failure.add_hint(self.fate_hint())
        return failure

    def submit(self, content: list[Json]) -> Json:
        """Sends the prompt without waiting for a reply. Returns the hub's acceptance."""

        def accepted(message: Json) -> Json | None:
            if message["method"] == "_acpmux/prompt_accepted":
                self._accepted = message["params"]
            return self._accepted

        self._params["prompt"], self._options["wait"] = content, False
        return self._client.call("session/prompt", self._params, accepted)

    def print_reply(
        self, content: list[Json], go_on: Callable[[ReplyText, int], None] | None = None
    ) -> None:
        """After a turn that ended well, `go_on` may add to the reply what follows the given seq."""
        self._params["prompt"] = content
        console.progress(f"sending to {self._chat}")
        try:
            answer = self._client.call("session/prompt", self._params, self._on_notification)
            self._is_answered = True
            if go_on and answer["stopReason"] == "end_turn":
                go_on(self._reply, self._options["afterSeq"])
        finally:
            console.end_line()
            console.end_progress()
        if console.json:
            console.json_line({**answer, "text": str(self._reply)})
        _check_outcome(answer)

    def _may_still_run(self, failure: Failure) -> bool:
        if failure.details.get("kept") or failure.reason == "wait.timeout":
            return True
        if self._is_answered or "turnId" in failure.details or failure.reason in _FINAL_REFUSALS:
            return False
        # Another host's bridge repeats a request without saying so.
        lost_hub = self._client.has_met_hub and failure.reason.startswith(("hub.", "host."))
        was_repeated = self._client.lost_calls > self._lost_calls_before
        return self._accepted is not None or self._is_id_chosen or was_repeated or lost_hub

    def fate_hint(self) -> str:
        """Returns a hint on how to find or repeat the prompt, for a sender that stops waiting."""
        from shlex import quote

        prompt_id = quote(self._options["promptId"])
        if self._accepted is None and self._is_id_chosen:
            return f"The prompt {prompt_id} may have arrived, now or earlier. A repeat is safe."
        if self._accepted is None:
            return f"It may have arrived. To send it at most once, add --prompt-id {prompt_id}."
        prefix = command_prefix(self._client.host)
        return f"The prompt lives on: `{prefix} session message {self._chat} {prompt_id}`."

    def _on_notification(self, message: Json) -> None:
        params = message["params"]
        match message["method"]:
            case "session/update":
                self._options["afterSeq"] = meta(params)["seq"]
                self._on_update(params["update"])
            case "_acpmux/warning" if params.get("blockedBy"):
                self._on_blocked(params["blockedBy"], params.get("blockedUntil"), params["text"])
            case "_acpmux/warning":
                self._options["afterSeq"] = params["seq"]
                console.warn(params["text"])
            case "_acpmux/prompt_accepted":
                self._accepted = params
                # A retry must find the same chat, even if its name has changed hands.
                self._params["sessionId"] = params["sessionId"]
                place = params["state"] == "queued" and params.get("position")
                console.progress(f"{self._chat}: {f'queued at {place}' if place else 'working'}")
            case "session/request_permission" if message["id"] not in self._requests_seen:
                self._requests_seen.add(message["id"])
                self._on_request(message["id"].removeprefix("permission-"), params["toolCall"])

    def _on_blocked(self, brake: str, until_ms: int | None, text: str) -> None:
        """Says why the prompt waits. A new hub says it again, which is not passed on."""
        host = self._client.host
        why = describe_block(brake, until_ms, text, host)
        self._reply.cut()
        if why != self._last_block:
            self._last_block = why
            console.warn(f"the prompt waits: {why}{resume_hint(brake, self._chat, host)}")
        console.progress(f"{self._chat}: {why}")

    def _on_update(self, update: Json) -> None:
        self._last_block = None
        if meta(update).get("parentToolCallId"):
            return
        if (text := self._reply.add(update)) and not console.json:
            console.write(text)
        match update["sessionUpdate"]:
            case "agent_message_chunk":
                console.progress(f"{self._chat}: working")
            case "agent_thought_chunk":
                console.progress(f"{self._chat}: thinking")
            case "tool_call":
                console.progress(f"{self._chat}: {update.get('title') or 'working'}")

    def _on_request(self, request_id: str, tool_call: Json) -> None:
        title = tool_call.get("title") or "a tool call"
        note_request(self._chat, request_id, title, self._client.host)
        console.progress(f"{self._chat}: waiting for you")


def note_request(chat: str, request_id: str, title: str, host: str | None) -> None:
    prefix = command_prefix(host)
    console.note(
        f"{chat} asks: {one_line(title, 2000)}\n"
        f"  see it all:  {prefix} session info {chat}\n"
        f"  allow it:    {prefix} session allow {chat} {request_id}\n"
        f"  or deny it:  {prefix} session deny {chat} {request_id}"
    )


def _check_outcome(answer: Json) -> None:
    outcome, stop_reason = meta(answer), answer["stopReason"]
    if newer := outcome.get("supersededBy"):
        console.note(f"acpmuxctl: prompt {newer} took its place")
    elif outcome.get("withdrawn"):
        raise Failure("prompt.withdrawn", "the prompt was withdrawn before it ran")
    elif stop_reason == "cancelled":
        raise Failure("prompt.cancelled", "the turn was cancelled")
    elif stop_reason != "end_turn":
        raise Failure("prompt.cut_short", f"the agent stopped early: {stop_reason}")


def send(args: Namespace) -> None:
    options = given(
        promptId=args.prompt_id,
        steer=args.steer or (steers_by_default(args.message_class) and not args.no_steer),
        fromAgent=args.sender,
        supersede=args.supersede,
        **{"class": args.message_class},
    )
    with Client(args.host) as client, PromptSender(client, args.name, options) as sender:
        # Even a file that cannot be read leaves open the fate of an earlier sending of this id.
        content = prompt_content(args.text, args.attach)
        client.set_timeout(args.timeout)
        try:
            if args.no_wait:
                accepted = sender.submit(content)
                console.result(accepted, accepted["promptId"])
                console.flush()
                warn_of_unconfirmed_files(content)
            else:
                sender.print_reply(content)
        except KeyboardInterrupt:
            console.note(sender.fate_hint())
            raise
    warn_of_unread_stdin()
