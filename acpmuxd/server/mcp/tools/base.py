"""What the MCP tools share: their context, arguments, outcome and registry."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import orjson
from pydantic import Field

from acpmuxd.common.errors import invalid_params
from acpmuxd.common.types import Json, TaskStatus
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
    asked_at: int
    """When the call was first tried, in Unix milliseconds."""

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
    description: str | None = Field(None, description="Why, in a few words.")


class Paged(Arguments):
    from_char: Count = Field(0, description="A page's nextChar.")

    def page_of(self, text: str) -> Json:
        end = self.from_char + PAGE_CHARACTERS
        return {
            "text": text[self.from_char : end],
            **({"nextChar": end} if end < len(text) else {}),
        }


class Listing(Arguments):
    cursor: str | None = Field(None, description="A page's nextCursor.")


def next_page(listed: Json) -> Json:
    return {"nextCursor": listed["nextCursor"]} if "nextCursor" in listed else {}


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
