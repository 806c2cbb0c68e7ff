"""The requests of an ACP client that the hub has not answered yet."""

from acpmuxctl.bridges.following import Following
from acpmuxctl.rpc.idempotency import options_of
from acpmuxctl.wire import Json


class OpenRequest:
    def __init__(self, message: Json) -> None:
        self.message = message
        self.method: str = message["method"]
        self.params: Json = message["params"]
        self.sent = False
        self.accepted = False
        self.cancels: list[Json] = []
        """Notifications have no answer, so these are repeated for as long as it is open."""

    @property
    def prompt_id(self) -> object:
        return options_of(self.params).get("promptId")


class OpenRequests(dict[object, OpenRequest]):
    """By the client's id, oldest first."""

    def __init__(self, following: Following) -> None:
        super().__init__()
        self._following = following

    def _prompts(self) -> list[OpenRequest]:
        return [opened for opened in self.values() if opened.method == "session/prompt"]

    def _prompts_to(self, chat: object) -> list[OpenRequest]:
        id_of = self._following.id_of
        return [p for p in self._prompts() if id_of(p.params.get("sessionId")) == id_of(chat)]

    def aim_cancel(self, params: Json) -> OpenRequest | None:
        """Name the client's oldest open prompt, so that a late cancel cannot hit the next one."""
        options = options_of(params)
        for prompt in self._prompts_to(params.get("sessionId")):
            if options.get("promptId") in (None, prompt.prompt_id):
                options["promptId"] = prompt.prompt_id
                return prompt
        return None

    def note_acceptance(self, accepted: Json) -> bool:
        """False if the client has heard it from an earlier hub."""
        prompts = [p for p in self._prompts() if p.prompt_id == accepted["promptId"]]
        for prompt in prompts:
            if not prompt.accepted:
                prompt.accepted = True
                self._following.learn_id(prompt.params["sessionId"], accepted["sessionId"])
                prompt.params["sessionId"] = accepted["sessionId"]
                return True
        return not prompts

    def is_echo(self, params: Json) -> bool:
        """A new hub does not know which prompts are this client's own, and would show them."""
        update = params["update"]
        return update["sessionUpdate"] == "user_message_chunk" and any(
            prompt.accepted and update["content"] in prompt.params["prompt"]
            for prompt in self._prompts_to(params["sessionId"])
        )
