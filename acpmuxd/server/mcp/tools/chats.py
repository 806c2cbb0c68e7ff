"""The MCP tools for other chats: messaging, listing, reading, starting and stopping them."""

from collections import Counter
from typing import Annotated

import orjson
from pydantic import Field

from acpmuxd.common.text import count, one_line
from acpmuxd.common.types import Json, MessageClass, Policy
from acpmuxd.common.wire import chat_error, shown_state, steers_by_default
from acpmuxd.core.access.authorization import Right, check_target
from acpmuxd.server.calls import next_cursor, parse_cursor
from acpmuxd.server.mcp.tools.base import (
    PAGE_ITEMS,
    Arguments,
    Listing,
    Outcome,
    Paged,
    ToolContext,
    tool,
)

REASON_CHARACTERS = 300


class Send(Arguments):
    to: str = Field(description="A chat's name or id.")
    text: Annotated[str, Field(min_length=1)]
    message_class: MessageClass | None = Field(
        None, alias="class", description="block: you cannot go on; it interrupts. Default: result."
    )
    supersede: str | None = Field(None, description="Replaces your waiting message with this key.")


@tool(
    Send,
    "Message another chat; returns at once. A question or block always gets an answer, as a later "
    "message. To your child, anything but an fyi is an assignment, and gets a result.",
)
async def send(context: ToolContext, args: Send) -> Outcome:
    options = {"class": args.message_class, "supersede": args.supersede}
    prompt_id = await context.send(
        args.to, args.text, steer=steers_by_default(args.message_class), **options
    )
    return Outcome(f"Sent to {args.to}", payload={"promptId": prompt_id})


class Ls(Listing):
    all: bool = Field(False, description="Every chat on this host.")


@tool(Ls, "List your family's open chats, with their state and usage.", read_only=True)
async def ls(context: ToolContext, args: Ls) -> Outcome:
    queries, own_id = context.call.services.queries, context.call.caller.chat_id
    before = parse_cursor(args.cursor)
    if own_id and not args.all:
        page, before = queries.family_summaries(own_id, before, PAGE_ITEMS)
        noun, where = "open chat", "in your family"
    else:
        page, before = queries.stored_summaries(before, PAGE_ITEMS)
        noun, where = "chat", "on this host"
    chats = [_listed(context, orjson.loads(stored)) for stored in page.values()]
    states = Counter(chat["state"] for chat in chats).most_common()
    line = f"{count(len(chats), noun)} {where}{', and more to come' if before else ''}"
    if states:
        line += f": {', '.join(f'{number} {state}' for state, number in states)}"
    return Outcome(line, payload={"you": own_id, "sessions": chats, **next_cursor(before)})


def _listed(context: ToolContext, chat: Json) -> Json:
    """Returns a summary's few fields that a lead acts on. An old summary has no `usage`."""
    parent = context.call.services.queries.with_id(chat["parent"])
    names = ("name", "sessionId", "harness", "status", "queued", "runningTasks", "preview")
    listed = {name: chat[name] for name in names}
    listed |= {"parent": parent and parent.name, "state": shown_state(chat)}
    if reason := _reason(context, chat):
        listed["reason"] = one_line(reason, REASON_CHARACTERS)
    figures = (chat.get("usage") or {}).items()
    given = {name: value for name, value in figures if value is not None and value is not False}
    return listed | {"usage": given}


def _reason(context: ToolContext, chat: Json) -> str | None:
    match shown_state(chat):
        case "blocked":
            return f"{chat['blockedBy']}: {chat['blockedReason']}"
        case "stalled":
            stall = context.call.services.queries.chat(chat["sessionId"]).stall
            return stall.text if stall else None
        case "waiting":
            return f"asks the person: {chat['pendingPermissions'][0]['title']}"
        case "failed":
            return chat_error(chat)
    return None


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
    prompt: str | None = Field(None, description="Its first assignment.")
    harness: str | None = Field(None, description="Default: yours.")
    model: str | None = None
    cwd: str | None = None
    policy: Policy | None = Field(None, description="No wider than yours.")
    budget: str | None = Field(None, description="Such as 5usd, 2Mtok or 50turns.")


@tool(
    New,
    "Start a child chat. Its closing message reaches you by itself when it is done, and so does "
    "news of its trouble: end your turn instead of polling.",
)
async def new(context: ToolContext, args: New) -> Outcome:
    settings = {"name", "harness", "model", "policy", "budget"}
    options = args.model_dump(include=settings, exclude_none=True)
    options["purpose"] = args.prompt or args.description
    meta = {"acpmux": options | {"follow": False, "idempotencyKey": context.key}}
    made = await context.invoke("session/new", cwd=context.folder(args.cwd), _meta=meta)
    about = made["_meta"]["acpmux"]
    payload = {"sessionId": made["sessionId"], "name": about["session"]["name"]}
    if warnings := list(filter(None, (about.get("warning"), about["session"].get("warning")))):
        payload["warning"] = " ".join(warnings)
    if args.prompt:
        payload["promptId"] = await context.send(made["sessionId"], args.prompt)
    return Outcome(f"Started the chat {payload['name']}", payload=payload)


class Child(Arguments):
    name: str


@tool(Child, "Close a child chat. Its tasks and its own children go on.")
async def stop(context: ToolContext, args: Child) -> Outcome:
    ref = context.call.services.queries.resolve(args.name)
    running = context.call.services.queries.chat(ref.id).running_tasks
    await context.invoke("_acpmux/kill", sessionId=ref.id)
    left = f", and left {count(running, 'task')} running" if running else ""
    return Outcome(f"Closed the chat {ref.name}{left}")


@tool(Child, "End a child's running turn. It stays open, and goes on with its waiting messages.")
async def cancel(context: ToolContext, args: Child) -> Outcome:
    """Cancels only a turn that ran when the call was first tried.

    A repeat after a restart of the hub may find the next turn, whether or not the first try was
    stored. With no turn, `session/cancel` would withdraw one more waiting message at each try.
    """
    queries = context.call.services.queries
    ref = queries.resolve(args.name)
    check_target(context.call.caller, Right.CANCEL, ref)
    chat = queries.chat(ref.id)
    if (turn := chat.turn or chat.background_turn) is None:
        return Outcome(f"No turn runs in {ref.name}", payload={"cancelled": False})
    if turn.started_at > context.asked_at:
        line = f"The turn that runs in {ref.name} began after you asked, and goes on"
        return Outcome(line, payload={"cancelled": False})
    # Nothing yields to the event loop between that check and the cancel's step.
    result = await context.invoke("session/cancel", sessionId=ref.id)
    return Outcome(f"Cancelled the turn of {ref.name}", payload=result)
