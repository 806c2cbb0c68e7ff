"""One chat on a real hub, as its senders and its agent see it."""

import re
from dataclasses import dataclass

import pytest

from tests.support.hub import eventually
from tests.support.wire import Refused, Wire

IMAGE = [{"type": "image", "data": "aGk=", "mimeType": "image/png"}]


def ids_in(text):
    """The promptIds in the envelopes or headings of a text, in order."""
    return re.findall(r"(?<!full text: )promptId ([^\s,)\]]+)", text)


@dataclass
class Waiter:
    wire: Wire
    request: int

    def answer(self):
        result = self.wire.result(self.request)
        return {"stopReason": result["stopReason"], **result["_meta"]["acpmux"]}

    def refusal(self):
        with pytest.raises(Refused) as refused:
            self.answer()
        return refused.value

    def still_waits(self):
        self.wire.call("initialize")
        return self.request not in self.wire.responses


class Inbox:
    """Its agent is the faulty one. A message's text is `text of ID` unless one is given."""

    def __init__(self, hub, name="a", **options):
        self.hub, self.name = hub, name
        self.id = hub.new(name, harness="faulty", **options)

    def call(self, method, wire=None, **params):
        return (wire or self.hub.wire).call(method, sessionId=self.name, **params)

    def _message(self, prompt_id, text=None, sender="w", kind=None, **options):
        options = {"promptId": prompt_id, "fromAgent": sender, "class": kind, **options}
        return (self.name, text or f"text of {prompt_id}"), options

    def tell(self, prompt_id, text=None, wire=None, **options):
        """`sender=None` is the person, or the agent that `wire` belongs to."""
        arguments, options = self._message(prompt_id, text, **options)
        return (wire or self.hub.wire).post(*arguments, **options)

    def tell_all(self, prompt_ids, **options):
        for prompt_id in prompt_ids:
            self.tell(prompt_id, **options)

    def ask(self, prompt_id, text=None, wire=None, **options):
        """Like `tell`, for a sender that waits for the answer."""
        arguments, options = self._message(prompt_id, text, **options)
        wire = wire or self.hub.connect()
        return Waiter(wire, wire.begin_prompt(*arguments, **options))

    def busy(self, **options):
        return self.hub.busy(self.name, **options)

    def busy_and_capped(self):
        """A turn that takes no agent message: it is past its cap."""
        release = self.busy()
        self.call("_acpmux/set_turn_cap", turnCapMs=3_600_000)
        self.fire("cap")
        return release

    def respawn(self, *faults):
        """Gives the chat a new agent, which starts with these faults."""
        self.call("session/close")
        for fault in faults:
            self.hub.fault(fault)
        self.call("_acpmux/start")

    def busy_and_deaf(self):
        """A turn of an agent that does not steer."""
        self.respawn("no-steering")
        return self.busy()

    def notice(self):
        """Returns the promptId of a task's notice, once the chat has it."""
        prompt_id = f"bg-done-{self.hub.start_task('true', self.name)['id']}"
        self.until("queued", promptId=prompt_id)
        return prompt_id

    def drain(self, wire=None, **params):
        return self.call("_acpmux/inbox_digest", wire, **params)

    def edit(self, op, prompt_id=None, wire=None, **params):
        return self.call("_acpmux/queue_edit", wire, op=op, promptId=prompt_id, **params)

    def cancel(self, prompt_id=None, wire=None):
        meta = {"acpmux": {"promptId": prompt_id}}
        return self.call("session/cancel", wire, _meta=meta)["cancelled"]

    def message(self, prompt_id):
        return self.call("_acpmux/message", promptId=prompt_id)

    def queue(self):
        return self.hub.queue(self.name)

    def holds(self):
        return [(entry["promptId"], entry["held"]) for entry in self.call("_acpmux/info")["queue"]]

    def fire(self, timer):
        return self.hub.fire(self.name, timer)

    def idle(self):
        return self.hub.idle(self.name)

    def until(self, kind, nth=1, **fields):
        return self.hub.until(self.name, kind, nth, **fields)

    def records(self, *kinds):
        return self.hub.records(self.name, *kinds)

    def heard(self):
        """Without the prompts of `busy`."""
        return [text for text in self.hub.heard(self.name) if not text.startswith("demo:wait")]

    def hears(self, count):
        return eventually(lambda: len(texts := self.heard()) >= count and texts, "the agent")

    def heard_ids(self):
        """For each prompt or steer, the messages in it; or its text, if it is the person's."""
        return [ids_in(text) or text for text in self.heard()]

    def steers(self):
        return [entry["text"] for entry in self.hub.agent_log(self.name, "steer")]
