"""A view of the file system with mounts of a test's own, which nothing outside it sees."""

import os
import subprocess

IS_ROOT = os.geteuid() == 0


class Mounts:
    def __init__(self, script, folder):
        """`script` makes the mounts, in `folder`. They last until `close`."""
        unshare = ["unshare", "--mount", *([] if IS_ROOT else ["-c", "--keep-caps"])]
        self._holder = subprocess.Popen(
            [*unshare, "sh", "-ec", f"{script}\necho ready; exec cat"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--mount"]
        self.enter += [] if IS_ROOT else ["--user", "--preserve-credentials"]

    def close(self):
        self._holder.communicate()
