"""Keys in the order in which they were typed."""

from textual import events
from textual.widget import Widget


class KeepsKeyOrder:
    """Textual inserts a letter at once, and runs a binding only after the key has bubbled up.

    A slow link delivers keys in bursts, so a backspace would erase a letter typed after it.
    """

    async def on_key(self, event: events.Key) -> None:
        assert isinstance(self, Widget)
        bound = None if event.is_printable else self.screen.active_bindings.get(event.key)
        if bound and bound.node is self:
            event.stop()
            event.prevent_default()
            await self.run_action(bound.binding.action)
