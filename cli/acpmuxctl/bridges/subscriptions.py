"""Tracks what an ACP client subscribes to, and up to which seq, to resume with the next hub."""

from acpmuxctl.wire import Json, meta, notification


class Subscriptions:
    def __init__(self) -> None:
        self._followed: set[str] = set()
        self._last_update: dict[str, int] = {}
        self._attached: dict[str, Json] = {}
        self._watched: set[str] | None = None
        self._ids: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._followed or self._attached or self._watched is not None)

    def id_of(self, chat: object) -> str:
        """Returns a chat's id, if known. A client may use a name wherever an id is taken."""
        return self._ids.get(str(chat), str(chat))

    def learn_id(self, chat: object, session_id: str) -> None:
        self._ids[str(chat)] = session_id

    def follows(self, chat: object) -> bool:
        return self.id_of(chat) in self._followed

    def last_update(self, chat: object) -> int:
        return self._last_update.get(self.id_of(chat), 0)

    def last_updates(self) -> dict[str, int]:
        return dict(self._last_update)

    def saw_notification(self, method: str, params: Json) -> None:
        session_id = params.get("sessionId", "")
        if method == "session/update" and (seq := meta(params).get("seq")):
            self._last_update[session_id] = seq
        elif method == "_acpmux/event" and session_id in self._attached:
            self._attached[session_id]["afterSeq"] = params["seq"]
        elif method == "_acpmux/session_changed" and params["session"] is None:
            self.forget(session_id)
        elif method == "_acpmux/session_changed" and self._watched is not None:
            self._watched.add(session_id)

    def saw_reply(self, method: str, params: Json, result: Json) -> None:
        match method:
            case "session/new" if not meta(params).get("follow", True):
                pass
            case "session/new" | "session/load" | "session/resume":
                chat = meta(result)["session"]
                self.learn_id(params.get("sessionId", chat["name"]), chat["sessionId"])
                self._followed.add(chat["sessionId"])
                after = meta(params).get("afterSeq")
                if method == "session/load":  # Its replay came before this answer.
                    after = self._last_update.get(chat["sessionId"])
                self._last_update[chat["sessionId"]] = chat["lastSeq"] if after is None else after
            case "session/close":
                self._followed.discard(self.id_of(params["sessionId"]))
            case "_acpmux/attach":
                session_id = result["session"]["sessionId"]
                self.learn_id(params["sessionId"], session_id)
                after = params.get("afterSeq")
                if after is None:
                    after = result["lastSeq"]
                elif result["events"]:
                    after = result["events"][-1]["seq"]
                self._attached[session_id] = {**params, "sessionId": session_id, "afterSeq": after}
            case "_acpmux/view" if attached := self._attached.get(self.id_of(params["sessionId"])):
                attached["visible"] = params.get("visible", True)
            case "_acpmux/detach":
                self._attached.pop(self.id_of(params["sessionId"]), None)
            case "_acpmux/watch":
                listed = {chat["sessionId"] for chat in result["sessions"]}
                self._watched = listed | (self._watched or set())
                if "session" in result:
                    attach_params: Json = {
                        k: params[k] for k in ("sessionId", "afterSeq", "visible") if k in params
                    }
                    self.saw_reply("_acpmux/attach", attach_params, result)

    def forget(self, session_id: str) -> None:
        self._followed.discard(session_id)
        self._attached.pop(session_id, None)
        self._last_update.pop(session_id, None)
        if self._watched:
            self._watched.discard(session_id)

    def resuming_calls(self) -> list[tuple[str, Json]]:
        calls: list[tuple[str, Json]] = [
            ("_acpmux/attach", dict(params)) for params in self._attached.values()
        ]
        for session_id in self._followed:
            options = {"acpmux": {"afterSeq": self._last_update[session_id]}}
            calls.append(("session/resume", {"sessionId": session_id, "_meta": options}))
        if self._watched is not None:
            calls.append(("_acpmux/watch", {"limit": 20_000}))
        return calls

    def missed_notifications(self, method: str, result: Json) -> list[Json]:
        """Turns the result of a resuming call into the notifications that the client missed."""
        if method == "_acpmux/attach":
            return [notification("_acpmux/event", record) for record in result["events"]]
        if method != "_acpmux/watch":
            return []
        chats = dict.fromkeys(self._watched or ()) if not result.get("nextCursor") else {}
        chats |= {chat["sessionId"]: chat for chat in result["sessions"]}
        return [
            notification("_acpmux/session_changed", {"sessionId": session_id, "session": chat})
            for session_id, chat in chats.items()
        ]
