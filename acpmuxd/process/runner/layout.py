"""The file names in a job's folder, and the formats of its spec and exit record.

Shared by hub and runner.
"""

VERSION = 1

SPEC = "spec"
LOCK = "lock"
OUTPUT = "output."
STDERR = "stderr."
STDIN = "stdin"
STDOUT = "stdout"
CONSUMED = "consumed"
WAKE_FIFO = "bell"
CRASH = "crash"
STANDBY = "standby"

HEX_FOLDER = "hex:"
"""The prefix of a hex-encoded folder argument. D-Bus cannot carry a name that is not UTF-8."""

Fields = dict[bytes, list[bytes]]


def encode_fields(fields: Fields) -> bytes:
    return b"acpmux-spec %d\n" % VERSION + b"".join(
        b"%s %d\n%s\n" % (key, len(value), value)
        for key, values in fields.items()
        for value in values
    )


def decode_fields(data: bytes) -> Fields:
    header = b"acpmux-spec %d\n" % VERSION
    if not data.startswith(header):
        raise ValueError("the job was written by another version of acpmux")
    fields: Fields = {}
    position = len(header)
    while position < len(data):
        start = data.index(b"\n", position) + 1
        key, length = data[position:start].split()
        position = start + int(length) + 1
        if not start < position <= len(data):
            raise ValueError("the job's spec is damaged")
        fields.setdefault(key, []).append(data[start : position - 1])
    return fields


def exit_line(
    code: int | None, signal: int | None, reason: str | None, ended_at: int, detail: str = ""
) -> bytes:
    outcome = " ".join("-" if value is None else str(value) for value in (code, signal, reason))
    # Short enough to fit the block that the lock already has, which a full disk cannot refuse.
    detail = " ".join(detail.splitlines())[:500]
    return f"exit {outcome} {ended_at} {detail}\n".encode(errors="replace")
