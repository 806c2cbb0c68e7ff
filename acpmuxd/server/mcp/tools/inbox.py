"""The MCP tools for the caller's own inbox."""

from pydantic import Field

from acpmuxd.common.text import count
from acpmuxd.server.mcp.tools.base import Outcome, Paged, ToolContext, tool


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
