"""The MCP tools for background tasks."""

from typing import Annotated, Any

from pydantic import Field

from acpmuxd.common.types import Json, Notify
from acpmuxd.protocol.base import Count
from acpmuxd.server.mcp.tools.base import (
    PAGE_CHARACTERS,
    PAGE_ITEMS,
    Arguments,
    Listing,
    Outcome,
    ToolContext,
    next_page,
    tool,
)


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


@tool(Listing, "List your background tasks: unfinished, then the newest ended.", read_only=True)
async def bg_list(context: ToolContext, args: Listing) -> Outcome:
    chat_id = context.call.caller.chat_id
    listed = await context.invoke(
        "_acpmux/bg/list", sessionId=chat_id, cursor=args.cursor, limit=PAGE_ITEMS
    )
    payload = {"tasks": [_brief(task) for task in listed["tasks"]], **next_page(listed)}
    return Outcome(listed["summary"], listed["status"], payload)


class OneTask(Arguments):
    id: str


class BgOutput(OneTask):
    from_byte: Count = Field(0, description="A page's nextByte.")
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
