"""The requests of an ACP client that the hub has not answered yet."""

from collections.abc import Callable

from acpmuxctl.bridges.subscriptions import Subscriptions
from acpmuxctl.rpc.core import Request, RpcCore
from acpmuxctl.wire import Json, ensure_meta


class ClientRequest(Request):
    """A request that goes to the hub as the client wrote it, under the client's own id."""

    def __init__(
        self,
        message: Json,
        on_reply: Callable[[Json], None],
        before_repeat: Callable[["ClientRequest"], None],
    ) -> None:
        super().__init__(message["id"], message["method"], message["params"], on_reply)
        self.is_accepted = False
        """For a prompt: whether the client has had its `_acpmux/prompt_accepted`."""
        self.cancels: list[Json] = []
        """The notifications that cancel it. They get no reply, so each sending repeats them."""
        self._message = message
        self._before_repeat = before_repeat

    @property
    def prompt_id(self) -> object:
        return ensure_meta(self.params).get("promptId")

    def messages(self) -> list[Json]:
        if self.times_sent:
            self._before_repeat(self)
        return [self._message, *self.cancels]


class ClientRequests:
    """Looks up the client's open requests, which the core holds."""

    def __init__(self, core: RpcCore, subscriptions: Subscriptions) -> None:
        self._core = core
        self._subscriptions = subscriptions

    def with_id(self, request_id: object) -> ClientRequest | None:
        is_id = isinstance(request_id, int | str)
        request = self._core.open_requests.get(request_id) if is_id else None
        return request if isinstance(request, ClientRequest) else None

    def with_method(self, method: str) -> list[ClientRequest]:
        requests = self._core.open_requests.values()
        return [r for r in requests if isinstance(r, ClientRequest) and r.method == method]

    def aim_cancel(self, params: Json) -> ClientRequest | None:
        """Makes a cancel name the client's oldest open prompt, so that it cannot hit the next."""
        options = ensure_meta(params)
        for prompt in self._prompts_to(params.get("sessionId")):
            if options.get("promptId") in (None, prompt.prompt_id):
                options["promptId"] = prompt.prompt_id
                return prompt
        return None

    def note_acceptance(self, accepted: Json) -> bool:
        """Marks a prompt as accepted. Returns False if an earlier hub has told the client so."""
        prompts = self.with_method("session/prompt")
        prompts = [prompt for prompt in prompts if prompt.prompt_id == accepted["promptId"]]
        for prompt in prompts:
            if not prompt.is_accepted:
                prompt.is_accepted = True
                self._subscriptions.learn_id(prompt.params["sessionId"], accepted["sessionId"])
                prompt.params["sessionId"] = accepted["sessionId"]
                return True
        return not prompts

    def is_echo(self, params: Json) -> bool:
        """True if an update shows the client its own prompt, as a new hub would."""
        update = params["update"]
        return update["sessionUpdate"] == "user_message_chunk" and any(
            prompt.is_accepted and update["content"] in prompt.params["prompt"]
            for prompt in self._prompts_to(params["sessionId"])
        )

    def _prompts_to(self, chat: object) -> list[ClientRequest]:
        id_of, prompts = self._subscriptions.id_of, self.with_method("session/prompt")
        return [p for p in prompts if id_of(p.params.get("sessionId")) == id_of(chat)]
