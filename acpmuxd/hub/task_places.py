"""Where a task's files are.

A chat's id is random and never reused, so it is also the generation of the chat's task folder: a
later chat of the same name has another folder, and can get no notice from this one.
"""

from dataclasses import dataclass


@dataclass(slots=True, frozen=True)
class TaskPlaces:
    state_dir: str

    def of_chat(self, chat_id: str) -> str:
        return f"{self.state_dir}/bg/{chat_id}"

    def relative_folder(self, chat_id: str | None, task_id: str) -> str:
        return f"bg/{chat_id or 'none'}/{task_id}"

    def folder(self, chat_id: str | None, task_id: str) -> str:
        return f"{self.state_dir}/{self.relative_folder(chat_id, task_id)}"

    def mark(self, chat_id: str | None, task_id: str) -> str:
        return f"{self.folder(chat_id, task_id)}.notified"
