"""The user's systemd manager, through pydbus. All of GLib stays on one thread of its own."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from acpmuxd.common.paths import runtime_dir

_SYSTEMD = "org.freedesktop.systemd1"
_OUTAGE_ERRORS = tuple(
    f"org.freedesktop.DBus.Error.{name}"
    for name in (
        *("Disconnected", "LimitsExceeded", "NameHasNoOwner", "NoReply"),
        *("ServiceUnknown", "Spawn.", "TimedOut", "Timeout"),
    )
)

Property = tuple[str, str, Any]
"""A unit property's name, D-Bus type and value."""


class Unreachable(Exception):
    """The manager did not answer. A call may or may not have taken effect."""


class Rejected(Exception):
    """The manager answered a call with an error."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name.rpartition(".")[2]


def bus_path() -> str:
    """Returns the user bus's socket.

    The manager is there whatever DBUS_SESSION_BUS_ADDRESS says.
    """
    return os.path.join(runtime_dir(), "bus")


class UserManager:
    """A connection to the manager, whose callbacks run on the event loop.

    `presence` is called when the manager joins or leaves the bus.
    """

    def __init__(
        self, job_removed: Callable[[str], None], presence: Callable[[bool], None]
    ) -> None:
        """Raises ImportError without PyGObject."""
        import pydbus
        from gi.repository import Gio, GLib

        self._pydbus, self._gio, self._glib = pydbus, Gio, GLib
        self._job_removed = job_removed
        self._presence = presence
        self._loop = asyncio.get_running_loop()
        self._context = GLib.MainContext()
        self._closed = False
        self._bus: Any = None
        self._proxy: Any = None
        threading.Thread(target=self._run, name="dbus", daemon=True).start()

    async def subscribe(self) -> str:
        """Connects if need be, asks for signals, and returns the manager's cgroup."""
        return str(await self._call(self._subscribe))

    async def start_unit(self, name: str, properties: list[Property]) -> None:
        def start() -> None:
            variants = [(key, self._glib.Variant(kind, value)) for key, kind, value in properties]
            self._proxy.StartTransientUnit(name, "fail", variants, [])

        await self._call(start)

    async def stop_unit(self, name: str) -> None:
        await self._call(lambda: self._proxy.StopUnit(name, "replace"))

    def close(self) -> None:
        self._closed = True
        self._context.wakeup()

    def _call(self, work: Callable[[], Any]) -> asyncio.Future[Any]:
        """Runs `work` on the GLib thread, and returns a future for its result."""
        future = self._loop.create_future()

        def deliver(setter: Callable[[Any], None], value: Any) -> None:
            if not future.done():
                setter(value)

        def run(*_: object) -> bool:
            try:
                self._post(deliver, future.set_result, work())
            except Exception as error:
                self._post(deliver, future.set_exception, self._classify(error))
            return False

        source = self._glib.Idle(self._glib.PRIORITY_DEFAULT)
        source.set_callback(run)
        source.attach(self._context)
        return future

    # The rest runs on the GLib thread.

    def _run(self) -> None:
        self._context.push_thread_default()
        while not self._closed:
            self._context.iteration(True)
        if self._bus is not None:
            with suppress(self._glib.Error):
                self._bus.con.close_sync(None)

    def _post(self, callback: Callable[..., None], *args: Any) -> None:
        # The event loop may close at any moment after `close`.
        with suppress(RuntimeError):
            if not self._closed:
                self._loop.call_soon_threadsafe(callback, *args)

    def _classify(self, error: Exception) -> Exception:
        if not isinstance(error, self._glib.Error):
            return Rejected("", str(error))
        name, message = "", error.message
        if message.startswith("GDBus.Error:"):
            name, _, message = message.removeprefix("GDBus.Error:").partition(": ")
        if not name or name.startswith(_OUTAGE_ERRORS):
            return Unreachable(message)
        return Rejected(name, message)

    def _subscribe(self) -> Any:
        if self._bus is None or self._bus.con.is_closed():
            self._connect()
        proxy = self._bus.get(_SYSTEMD)
        try:
            proxy.Subscribe()
        except self._glib.Error as error:
            if "AlreadySubscribed" not in error.message:
                raise
        self._proxy = proxy
        return proxy.ControlGroup

    def _connect(self) -> None:
        # Not SessionBus(): that one ends the process when the bus restarts, and stays dead.
        bus = self._pydbus.connect(f"unix:path={self._gio.dbus_address_escape_value(bus_path())}")
        bus.con.connect("closed", lambda *_: self._post(self._presence, False))
        bus.subscribe(sender=_SYSTEMD, signal="JobRemoved", signal_fired=self._on_job_removed)
        # The manager leaves the bus and comes back when it re-executes.
        bus.subscribe(
            sender="org.freedesktop.DBus",
            signal="NameOwnerChanged",
            arg0=_SYSTEMD,
            signal_fired=self._on_owner_changed,
        )
        self._bus = bus

    def _on_owner_changed(self, *signal: Any) -> None:
        _name, _old_owner, new_owner = signal[-1]
        self._post(self._presence, bool(new_owner))

    def _on_job_removed(self, *signal: Any) -> None:
        _id, _path, unit, _result = signal[-1]
        if unit.startswith("acpmux-"):
            self._post(self._job_removed, unit)
