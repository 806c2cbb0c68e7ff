"""A stand-in for the blocking client, for commands whose hub must behave just so."""


class FakeClient:
    """Gives the scripted answers in order. An exception among them is raised."""

    def __init__(self, *answers):
        self.answers, self.calls = list(answers), []
        self.host, self.lost_calls, self.has_met_hub = None, 0, True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def set_timeout(self, timeout):
        pass

    def caller(self):
        return {"kind": "person"}

    def chat(self, name, with_queue=False):
        return {"name": name, "policy": "ask", "agent": "live"}

    def call(self, method, params, listener=None):
        self.calls.append((method, params))
        if isinstance(answer := self.answers.pop(0), BaseException):
            raise answer
        return answer
