"""The umask of a client's process, which the agents and tasks that it starts get too."""

OWNER_ONLY = 0o077


def umask_of(pid: int) -> int:
    """The strictest one if the process is gone or hidden."""
    try:
        with open(f"/proc/{pid}/status", "rb") as status:
            return int(status.read().partition(b"\nUmask:")[2][:5], 8)
    except (OSError, ValueError):
        return OWNER_ONLY
