"""Clients that keep a hub busy, ride out its deaths, and remember what they were told."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.support.wire import PATIENCE, Refused, Wire

INBOX, STREAMS, TICKER, ASKER = "inbox", ("stream-1", "stream-2"), "ticker", "asker"
CHATS = (INBOX, *STREAMS, TICKER, ASKER)


class Load:
    """Every prompt carries a token such as `<m7>`, to be counted in the agents' own log."""

    def __init__(self, hub, seed):
        self.hub = hub
        self.ran_file = hub.root / "ran"
        self.tokens = []
        self.forgotten = []
        """Prompts that one hub acknowledged and a later one took for new."""
        self.tasks = {}
        """By idempotency key: the task, and the state and exit code that it must end with."""
        self.replies = {chat: [] for chat in STREAMS}
        """What the agent was told to say, and what its sender read."""
        self.ticks = []
        self.asks = 0
        self.visitors = []
        self.watched = []
        self._numbers = itertools.count()
        self._seed = seed
        self._ending = threading.Event()
        self._pool = ThreadPoolExecutor(20)
        self._clients = []

    def __enter__(self):
        clients = [
            *(self._report, self._report, self._report_and_wait, self._keep_busy, self._drain),
            *(self._run_task, self._stop_task, self._tick, self._ask, self._visit, self._watch),
            *(lambda dice, chat=chat: self._stream(dice, chat) for chat in STREAMS),
        ]
        for number, client in enumerate(clients):
            dice = random.Random(f"{self._seed}/{number}")
            self._clients.append(self._pool.submit(self._repeat, client, dice))
        return self

    def check(self):
        """Raises what any client has failed with."""
        for client in self._clients:
            if client.done():
                client.result()

    def __exit__(self, *_):
        self._ending.set()

    def finish(self):
        self._ending.set()
        self._pool.shutdown()
        self.check()

    def _repeat(self, client, dice):
        while not self._ending.wait(dice.uniform(0, 0.1)):
            client(dice)

    def _insist(self, exchange):
        """Repeats it on a new connection whenever the hub dies under it or cannot store it."""
        deadline = None
        while True:
            try:
                with closing(Wire(self.hub.socket)) as wire:
                    return exchange(wire)
            except Refused as refused:
                if refused.reason != "storage.full":
                    raise
            except (ConnectionError, FileNotFoundError):
                if self._ending.is_set():
                    deadline = deadline or time.monotonic() + PATIENCE / 4
                    assert time.monotonic() < deadline, "the hub stays away"
                time.sleep(0.05)

    def _call(self, method, **params):
        return self._insist(lambda wire: wire.call(method, **params))

    def _token(self):
        self.tokens.append(token := f"<m{next(self._numbers)}>")
        return token

    def _converse(self, chat, token, text, **options):
        """Waits for the answer, and returns the reply's text."""
        acknowledged, seen, reply = False, 0, ""

        def exchange(wire):
            nonlocal acknowledged, seen, reply
            try:
                return wire.prompt(chat, text, promptId=token[1:-1], afterSeq=seen, **options)
            finally:
                for accepted in wire.received("_acpmux/prompt_accepted"):
                    if acknowledged and not accepted.get("duplicate"):
                        self.forgotten.append(token)
                    acknowledged = True
                for update in wire.received("session/update"):
                    seen = update["_meta"]["acpmux"]["seq"]
                reply += wire.reply()

        assert self._insist(exchange)["stopReason"] == "end_turn"
        return reply

    def _report(self, dice):
        token, kind = self._token(), dice.choice(["block", "question", "result", "fyi"])
        options = {"fromAgent": f"w{dice.randrange(5)}", "class": kind, "steer": kind == "block"}
        options["promptId"] = token[1:-1]
        self._insist(lambda wire: wire.post(INBOX, f"{token} news", **options))

    def _report_and_wait(self, dice):
        token = self._token()
        self._converse(INBOX, token, f"{token} news", fromAgent="patient")

    def _keep_busy(self, dice):
        token = self._token()
        self._converse(INBOX, token, f"{token}\ndemo:sleep {dice.uniform(0.05, 0.5):.2f}")

    def _drain(self, dice):
        self._ending.wait(dice.uniform(0, 0.3))
        self._call("_acpmux/inbox_digest", sessionId=INBOX)

    def _stream(self, dice, chat):
        token = self._token()
        chunks, rate = dice.choice([(30, 100), (100, 500), (100, 500), (800, "")])
        script = f"demo:say {token}\ndemo:chunks {chunks} {rate}".strip()
        said = token + "".join(f"{number} " for number in range(chunks))
        self.replies[chat].append((said, self._converse(chat, token, script)))

    def _tick(self, dice):
        token = self._token()
        self.ticks.append(token)
        self._converse(TICKER, token, f"demo:later 0.02 {token}")
        self._ending.wait(dice.uniform(0.1, 0.5))

    def _ask(self, dice):
        token = self._token()
        script = f"demo:ask execute {token}"
        self._insist(lambda wire: wire.post(ASKER, script, promptId=token[1:-1]))
        self.asks += 1
        (asker,) = self._call("_acpmux/wait", sessionId=ASKER)["sessions"]
        assert asker["status"] == "waiting"
        self._ending.wait(dice.uniform(0, 0.3))
        try:
            self._call("_acpmux/permission_respond", sessionId=ASKER, decision="allow")
        except Refused as refused:
            # A hub died between storing the answer and saying so.
            if refused.reason != "permission.not_pending":
                raise
        assert self._converse(ASKER, token, script) == "allowed"

    def _start_task(self, rest):
        key = f"t{next(self._numbers)}"
        command = f"echo {key} >> {self.ran_file}; {rest}"
        params = {"sessionId": INBOX, "notify": True, "idempotencyKey": key}
        return key, self._call("_acpmux/bg/start", command=command, **params)

    def _run_task(self, dice):
        code = dice.randrange(3)
        key, task = self._start_task(f"sleep {dice.uniform(0, 0.5):.2f}; exit {code}")
        self.tasks[key] = task, ("exited", code)
        self._ending.wait(dice.uniform(0, 0.2))

    def _stop_task(self, dice):
        key, task = self._start_task("echo up; exec sleep 3000")
        self.tasks[key] = task, ("stopped", None)
        self._call("_acpmux/bg/output", id=task["id"], wait=True)
        self._call("_acpmux/bg/stop", id=task["id"])
        self._ending.wait(dice.uniform(0, 0.5))

    def _visit(self, dice):
        """A chat's whole life, so that agents too are started and stopped under fire."""
        token = self._token()
        name = f"visitor-{token[1:-1]}"
        options = {"name": name, "env": self.hub.env, "follow": False, "idempotencyKey": name}
        self._call("session/new", cwd=str(self.hub.work), _meta={"acpmux": options})
        self.visitors.append(name)
        assert self._converse(name, token, token) == f"echo: {token}"
        self._call("session/close", sessionId=name)
        self._ending.wait(dice.uniform(0, 0.5))

    def _watch(self, dice):
        def exchange(wire):
            after = self.watched[-1]["seq"] if self.watched else 0
            wire.call("_acpmux/attach", sessionId=INBOX, afterSeq=after, limit=0)
            try:
                while not self._ending.is_set():
                    wire.call("_acpmux/status")
                    self._ending.wait(0.05)
            finally:
                self.watched += wire.received("_acpmux/event")

        self._insist(exchange)
