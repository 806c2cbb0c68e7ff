"""The hub calls behind the UI's keys. Each returns the line to show the person, if any."""

from contextlib import suppress

from acpmuxctl.failure import Failure
from acpmuxctl.rpc.async_client import AsyncClient, Disconnected
from acpmuxctl.wire import Json, new_key
from acpmuxd.common.text import count


class Actions:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self.unconfirmed: dict[str, str] = {}
        """The texts of the prompts that the hub has not acknowledged, by promptId."""
        self._accepted: dict[str, Json] = {}
        self._last_queued: str | None = None

    def accepted(self, acceptance: Json) -> None:
        self._accepted[acceptance["promptId"]] = acceptance

    def is_last_queued_prompt(self, delivered: Json) -> bool:
        """True if this is the prompt that the status line last reported as queued."""
        return bool(delivered["promptId"] == self._last_queued)

    async def send(self, chat_id: str, text: str, steer: bool) -> str | None:
        prompt_id = new_key()
        self.unconfirmed[prompt_id] = text
        try:
            await self._client.call(
                "session/prompt",
                sessionId=chat_id,
                prompt=[{"type": "text", "text": text}],
                _meta={"acpmux": {"promptId": prompt_id, "steer": steer, "wait": False}},
            )
        except Failure:
            del self.unconfirmed[prompt_id]
            raise
        del self.unconfirmed[prompt_id]
        acceptance = self._accepted.pop(prompt_id)
        if acceptance["state"] != "queued":
            return None
        self._last_queued = prompt_id
        place = f"at position {acceptance['position']}"
        return f"It could not steer, and is queued {place}." if steer else f"Queued {place}."

    async def cancel(self, chat_id: str) -> str | None:
        # Never repeated: later on, it could hit another turn.
        answer = await self._client.call_once("session/cancel", sessionId=chat_id)
        return None if answer["cancelled"] else "No turn is running."

    async def drain(self, chat_id: str) -> str:
        digest = await self._client.call_once("_acpmux/inbox_digest", sessionId=chat_id)
        if not digest["digested"]:
            return "No agent message here can be digested."
        how = "steers the running turn" if digest["delivery"] == "steer" else "is queued"
        left = f" {digest['remaining']} more did not fit." if digest["remaining"] else ""
        return f"A digest of {count(digest['digested'], 'message')} {how}.{left}"

    async def respond(self, chat_id: str, request_id: str, answer: Json) -> None:
        await self._client.call(
            "_acpmux/permission_respond", sessionId=chat_id, requestId=request_id, **answer
        )

    async def view(self, chat_id: str, visible: bool) -> None:
        with suppress(Disconnected):  # The next connection says it when it attaches.
            await self._client.call_once("_acpmux/view", sessionId=chat_id, visible=visible)

    async def detach(self, chat_id: str) -> None:
        with suppress(Disconnected):
            await self._client.call_once("_acpmux/detach", sessionId=chat_id)
