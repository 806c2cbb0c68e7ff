"""The MCP tools. Each invokes a method of the socket, and so has that method's checks."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Annotated, Any

import orjson
from pydantic import Field

from acpmuxd.common.errors import invalid_params
from acpmuxd.common.text import count, one_line
from acpmuxd.common.types import Json, MessageClass, Notify, Policy, TaskStatus
from acpmuxd.common.wire import steers_by_default
from acpmuxd.core.queue.prompts import MCP_NAME, text_content
from acpmuxd.protocol.base import Count, Model
from acpmuxd.server.calls import Call, invoke

PAGE_CHARACTERS = 24_000
PAGE_ITEMS = 50


@dataclass(slots=True, frozen=True)
class Outcome:
    summary: str
    status: TaskStatus = "ok"
    payload: Json = field(default_factory=dict)
    """A `text` in it is shown to the model as it is; the rest as JSON."""


@dataclass(slots=True, frozen=True)
class ToolContext:
    """What a tool runs with."""

    call: Call
    key: str
    """The idempotency key, which is the same for each try of one tool call."""

    async def invoke(self, method: str, **params: Any) -> Json:
        given = {name: value for name, value in params.items() if value is not None}
        result = await invoke(self.call.services, self.call.peer, method, given)
        plain: Json = orjson.loads(orjson.dumps(result))  # Stored JSON is spliced in unread.
        return plain

    def own_chat(self) -> str:
        if chat_id := self.call.caller.chat_id:
            return chat_id
        raise invalid_params(
            "only a chat has an inbox", "Use `acpmuxctl session inbox NAME` instead."
        )

    def folder(self, given: str | None) -> str:
        chat_id = self.call.caller.chat_id
        base = self.call.services.queries.chat(chat_id).cwd if chat_id else os.path.expanduser("~")
        return os.path.normpath(os.path.join(base, given or ""))

    async def send(self, to: str, text: str, **options: Any) -> str:
        prompt_id = blake2b(self.key.encode(), digest_size=6).hexdigest()
        meta = {name: value for name, value in options.items() if value is not None}
        sender = {} if self.call.caller.chat_id else {"fromAgent": MCP_NAME}
        meta |= {"promptId": prompt_id, "wait": False, **sender}
        await self.invoke(
            "session/prompt", sessionId=to, prompt=text_content(text), _meta={"acpmux": meta}
        )
        return prompt_id


class Arguments(Model):
    description: str | None = Field(None, description="A few words on why; titles the call.")


class Paged(Arguments):
    from_char: Count = Field(0, description="nextChar of the previous page.")

    def page_of(self, text: str) -> Json:
        end = self.from_char + PAGE_CHARACTERS
        return {
            "text": text[self.from_char : end],
            **({"nextChar": end} if end < len(text) else {}),
        }


Run = Callable[[ToolContext, Any], Awaitable[Outcome]]


@dataclass(slots=True, frozen=True)
class Tool:
    arguments: type[Arguments]
    run: Run
    description: str
    read_only: bool


TOOLS: dict[str, Tool] = {}


def tool(
    arguments: type[Arguments], description: str, read_only: bool = False
) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        TOOLS[run.__name__] = Tool(arguments, run, description, read_only)
        return run

    return register


def _brief(task: Json) -> Json:
    names = ("id", "summary", "status", "state", "blockedBy", "exitCode", "totalBytes", "detail")
    return {name: task[name] for name in names if task[name] is not None}


def _about_task(task: Json, **more: Any) -> Outcome:
    return Outcome(task["summary"], task["status"], _brief(task) | more)


class BgStart(Arguments):
    command: str = Field(description="A bash line.")
    cwd: str | None = None
    notify: Notify = True
    timeout_secs: float | None = None
    pool: str | None = Field(None, description="Queues it until this pool of the host's has room.")


@tool(
    BgStart,
    "Run a shell command in the background. It outlives your turn, and you get one message when "
    "it ends, so end your turn instead of polling.",
)
async def bg_start(context: ToolContext, args: BgStart) -> Outcome:
    task = await context.invoke(
        "_acpmux/bg/start",
        command=args.command,
        cwd=context.folder(args.cwd),
        description=args.description,
        notify=args.notify,
        timeoutSecs=args.timeout_secs,
        pool=args.pool,
        idempotencyKey=context.key,
        waitForPid=False,
    )
    return _about_task(task)


class Listing(Arguments):
    cursor: str | None = Field(None, description="nextCursor of the previous page.")


@tool(Listing, "List your background tasks: unfinished, then the newest ended.", read_only=True)
async def bg_list(context: ToolContext, args: Listing) -> Outcome:
    chat_id = context.call.caller.chat_id
    listed = await context.invoke(
        "_acpmux/bg/list", sessionId=chat_id, cursor=args.cursor, limit=PAGE_ITEMS
    )
    payload = {"tasks": [_brief(task) for task in listed["tasks"]], **_next_cursor(listed)}
    return Outcome(listed["summary"], listed["status"], payload)


def _next_cursor(listed: Json) -> Json:
    return {"nextCursor": listed["nextCursor"]} if "nextCursor" in listed else {}


class OneTask(Arguments):
    id: str


class BgOutput(OneTask):
    from_byte: Count = Field(0, description="nextByte of the previous page.")
    max_bytes: Annotated[int, Field(ge=1)] = PAGE_CHARACTERS


@tool(BgOutput, "Read a page of a task's output. totalBytes says where its end is.", read_only=True)
async def bg_output(context: ToolContext, args: BgOutput) -> Outcome:
    size = min(args.max_bytes, 2 * PAGE_CHARACTERS)
    page = await context.invoke(
        "_acpmux/bg/output", id=args.id, fromByte=args.from_byte, maxBytes=size
    )
    names = ("fromByte", "nextByte", "skippedBytes", "text")
    return _about_task(page, **{name: page[name] for name in names})


@tool(OneTask, "Stop a background task and everything it started.")
async def bg_stop(context: ToolContext, args: OneTask) -> Outcome:
    return _about_task(await context.invoke("_acpmux/bg/stop", id=args.id))


class Send(Arguments):
    to: str = Field(description="A chat's name or id.")
    text: Annotated[str, Field(min_length=1)]
    message_class: MessageClass | None = Field(
        None, alias="class", description="block: you cannot go on; it interrupts. Default: result."
    )
    supersede: str | None = Field(None, description="Replaces your waiting message with this key.")


@tool(Send, "Send a message to another chat. Returns once it is stored, never with the reply.")
async def send(context: ToolContext, args: Send) -> Outcome:
    options = {"class": args.message_class, "supersede": args.supersede}
    prompt_id = await context.send(
        args.to, args.text, steer=steers_by_default(args.message_class), **options
    )
    return Outcome(f"Sent to {args.to}", payload={"promptId": prompt_id})


@tool(Listing, "List the chats on this host.", read_only=True)
async def ls(context: ToolContext, args: Listing) -> Outcome:
    listed = await context.invoke("_acpmux/sessions", cursor=args.cursor, limit=PAGE_ITEMS)
    names = ("name", "sessionId", "harness", "status", "queued", "preview")
    chats = [{name: chat[name] for name in names} for chat in listed["sessions"]]
    payload = {"you": context.call.caller.chat_id, "sessions": chats, **_next_cursor(listed)}
    return Outcome(count(len(chats), "chat"), payload=payload)


class Last(Paged):
    name: str = Field(description="A chat's name or id.")


@tool(Last, "Read a chat's last reply.", read_only=True)
async def last(context: ToolContext, args: Last) -> Outcome:
    reply = await context.invoke("_acpmux/last", sessionId=args.name)
    payload = {"lastTurn": reply["lastTurn"], **args.page_of(reply["text"])}
    if problem := reply["problem"]:
        return Outcome(f"{args.name} has failed: {problem}", "failed", payload)
    line = f"{args.name}: {one_line(reply['text'], 120) or 'no reply yet'}"
    return Outcome(line, payload=payload)


class New(Arguments):
    name: str | None = None
    prompt: str | None = Field(None, description="Its first message.")
    harness: str | None = Field(None, description="Default: yours.")
    model: str | None = None
    cwd: str | None = None
    policy: Policy | None = Field(None, description="No wider than yours.")


@tool(New, "Start a child chat. Tell it your name if it is to `send` you its results.")
async def new(context: ToolContext, args: New) -> Outcome:
    options = args.model_dump(include={"name", "harness", "model", "policy"}, exclude_none=True)
    options["purpose"] = args.prompt or args.description
    meta = {"acpmux": options | {"follow": False, "idempotencyKey": context.key}}
    made = await context.invoke("session/new", cwd=context.folder(args.cwd), _meta=meta)
    payload = {"sessionId": made["sessionId"], "name": made["_meta"]["acpmux"]["session"]["name"]}
    if args.prompt:
        payload["promptId"] = await context.send(made["sessionId"], args.prompt)
    return Outcome(f"Started the chat {payload['name']}", payload=payload)


class InboxDigest(Paged):
    dry_run: bool = Field(False, description="Only show it; the messages stay queued.")


@tool(InboxDigest, "Get all the messages that wait for you as one digest.")
async def inbox_digest(context: ToolContext, args: InboxDigest) -> Outcome:
    digest = await context.invoke(
        "_acpmux/inbox_digest", sessionId=context.own_chat(), dryRun=args.dry_run
    )
    names = ("digested", "remaining", "promptId", "delivery")
    payload = {name: digest[name] for name in names if name in digest}
    messages = count(digest["digested"], "message")
    if not digest["digested"]:
        return Outcome("No messages wait", payload=payload)
    if args.dry_run:
        return Outcome(f"Dry run: {messages}", payload=payload | args.page_of(digest["text"]))
    # Its text comes as a prompt; here too, the model would read everything twice.
    when = "in this turn" if digest["delivery"] == "steer" else "once you end this turn"
    return Outcome(f"A digest of {messages} reaches you {when}", payload=payload)


class MessageRead(Paged):
    prompt_id: str


@tool(MessageRead, "Read one message of your inbox whole.", read_only=True)
async def message_read(context: ToolContext, args: MessageRead) -> Outcome:
    message = await context.invoke(
        "_acpmux/message", sessionId=context.own_chat(), promptId=args.prompt_id
    )
    payload = {name: message[name] for name in ("promptId", "fromAgent", "class", "state")}
    line = f"Message from {message['fromAgent'] or 'the person'}"
    return Outcome(line, payload=payload | args.page_of(message["text"]))
