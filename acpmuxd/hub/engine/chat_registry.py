"""Chats by name, id and parent, looked up without loading them."""

from acpmuxd.common.errors import Refusal, chat_not_found
from acpmuxd.common.text import suggest_names
from acpmuxd.common.types import SHORTEST_ID_PREFIX
from acpmuxd.core.chat import ChatRef
from acpmuxd.store.database import Database

NAMES_COMPARED = 1000


class ChatRegistry:
    def __init__(self, database: Database) -> None:
        self._table = database.chats

    def resolve(self, name: str) -> ChatRef:
        """Returns the chat with this id, this name, or an id that alone starts so."""
        table = self._table
        if ref := table.with_id(name) or table.named(name):
            return ref
        match table.with_id_prefix(name) if len(name) >= SHORTEST_ID_PREFIX else []:
            case [only]:
                return only
            case []:
                if near := suggest_names(name, table.names(NAMES_COMPARED)):
                    raise chat_not_found(name, f"Did you mean {' or '.join(near)}?")
                raise chat_not_found(name)
            case several:
                raise Refusal(
                    "session.ambiguous",
                    f"the ids of several chats start with {name}",
                    f"Use a name: {', '.join(ref.name for ref in several)}",
                )

    def resolve_whole(self, name: str) -> ChatRef:
        """Like `resolve`, with no prefix. A stray number must not bring about a purge."""
        ref = self.resolve(name)
        if name not in (ref.id, ref.name):
            raise chat_not_found(
                f"with the whole name or id {name}",
                f"To delete {ref.name}, whose id begins so, name it: "
                f"acpmuxctl session stop {ref.name} --purge",
            )
        return ref

    def free_name(self, stem: str, chat_id: str) -> str:
        """Returns a name that no chat has, made of `stem` and the start of the id."""
        names = (f"{stem[:24]}-{chat_id[:length]}" for length in (4, 8, 36))
        return next(name for name in names if not self._table.named(name))

    def descendants(self, chat_id: str) -> list[ChatRef]:
        return self._table.descendants(chat_id)


def name_taken(name: str) -> Refusal:
    return Refusal(
        "session.name_taken",
        f"there is already a chat named {name}",
        f"Use it with `acpmuxctl ensure {name}`, choose another name, "
        f"or free this one with `acpmuxctl session stop {name} --purge`.",
    )
