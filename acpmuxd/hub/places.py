"""Where one hub keeps its files.

A chat's id is random and never reused, and names its folders. So a later chat of the same name has
other folders, and can get no notice from an earlier chat's tasks.
"""

import os
from dataclasses import dataclass


@dataclass(slots=True, frozen=True)
class Home:
    state_dir: str
    config_file: str
    socket: str
    run_by_systemd: bool

    @property
    def private_paths(self) -> tuple[str, ...]:
        """The paths that no agent may read unasked, since they hold every chat's environment."""
        return os.path.realpath(self.state_dir), os.path.realpath(self.config_file)

    def context_folder(self, chat_id: str) -> str:
        return f"{self.state_dir}/contexts/{chat_id}"

    def agent_folder(self, job_id: str) -> str:
        return f"{self.state_dir}/agents/{job_id}"

    def tasks_folder(self, chat_id: str | None) -> str:
        return f"{self.state_dir}/bg/{chat_id or 'none'}"

    def task_folder(self, chat_id: str | None, task_id: str) -> str:
        return f"{self.tasks_folder(chat_id)}/{task_id}"

    def notice_mark(self, chat_id: str | None, task_id: str) -> str:
        """The file that says that a task's chat has accepted its notice."""
        return f"{self.task_folder(chat_id, task_id)}.notified"
