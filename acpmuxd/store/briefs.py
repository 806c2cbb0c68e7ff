"""The table of briefs, the person's standing instructions. A chat's row is saved too often."""

import sqlite3


class BriefTable:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def save(self, chat_id: str, text: str | None) -> None:
        if text is None:
            self._sql.execute("DELETE FROM briefs WHERE chat_id = ?", (chat_id,))
        else:
            self._sql.execute("REPLACE INTO briefs VALUES (?, ?)", (chat_id, text))

    def own(self, chat_id: str) -> str | None:
        row = self._sql.execute("SELECT text FROM briefs WHERE chat_id = ?", (chat_id,)).fetchone()
        return str(row[0]) if row else None

    def effective(self, chat_id: str) -> str | None:
        """Returns the briefs of a chat's ancestors, the topmost first, and then its own."""
        rows = self._sql.execute(
            "WITH RECURSIVE line (id, height) AS (SELECT ?, 0 UNION ALL"
            " SELECT parent, height + 1 FROM chats JOIN line USING (id) WHERE parent IS NOT NULL)"
            " SELECT text FROM line JOIN briefs ON chat_id = id ORDER BY height DESC",
            (chat_id,),
        )
        return "\n\n".join(dict.fromkeys(text for (text,) in rows)) or None
