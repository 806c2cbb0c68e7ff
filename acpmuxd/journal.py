"""The hub's log: structured events for systemd's journal, or plain lines where there is none."""

import logging
import os
import sys
import syslog
import traceback
from contextlib import suppress

from logging_journald import JournaldTransport

from acpmuxd.common.text import one_line, printable

_log = logging.getLogger("acpmuxd")
_transport: JournaldTransport | None = None


def open_journal(fallback: logging.Handler) -> None:
    global _transport
    fallback.setFormatter(logging.Formatter("%(asctime)s acpmuxd: %(message)s"))
    logging.basicConfig(handlers=[fallback])
    _log.setLevel(logging.INFO)
    if os.path.exists(JournaldTransport.SOCKET_PATH):
        _transport = JournaldTransport(connected=False)
        # A journal that has stalled must not stall the hub with it.
        _transport.socket.settimeout(0.05)


def _write(message: str, priority: int, fields: dict[str, object]) -> None:
    if _transport is not None:
        with suppress(OSError):
            header = {"MESSAGE": message, "PRIORITY": priority, "SYSLOG_IDENTIFIER": "acpmuxd"}
            _transport.send((header | fields).items())
            if not sys.stderr.isatty():
                return
    _log.info("%s [%s]", message, " ".join(f"{name}={value}" for name, value in fields.items()))


def event(name: str, message: str, warning: bool = False, **facts: object) -> None:
    """Logs an event, with each fact as a field `ACPMUX_<FACT>`.

    Neither the facts nor the message may hold a prompt's text.
    """
    fields: dict[str, object] = {"ACPMUX_EVENT": name}
    for fact, value in facts.items():
        if value is not None:
            fields[f"ACPMUX_{fact.upper()}"] = (
                str(value).lower() if isinstance(value, bool) else printable(str(value))
            )
    _write(one_line(message, 1000), syslog.LOG_WARNING if warning else syslog.LOG_INFO, fields)


def fault(doing: str, error: BaseException) -> None:
    """Logs an unexpected exception's type and traceback.

    Its message is left out, since that may quote a prompt or an environment.
    """
    where = "".join(traceback.format_tb(error.__traceback__))
    message = f"internal error {doing}: {type(error).__name__}\n{where}"
    _write(printable(message), syslog.LOG_ERR, {"ACPMUX_EVENT": "fault"})
