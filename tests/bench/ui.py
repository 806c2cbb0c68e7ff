"""How soon the UI shows a chat, and a typed key: python -m tests.bench.ui

It times the real `acpmuxctl attach` on a 160×50 pseudo-terminal, from the key to the bytes that
draw its effect.
"""

import statistics
import tempfile
import time
from contextlib import closing

import psutil

from tests.support.hub import Hub
from tests.ui.driver import SCRIPTED_DEMO, script, tool_call, turn
from tests.ui.terminal import Terminal

SIZE = (160, 50)
ROUNDS = 9
KEYS = 200
STREAMING_CHATS = 50
END = "Finis"
FIND, ERASE_LINE = "\x06", "\x15"
# Nothing else on screen is Greek, and in one line no letter comes twice.
LETTERS = "αβγδεζηθικλμνξπστφχψ"


def fill_with_turns(hub, chat, records):
    """Each turn is a prompt, five tool calls and a streamed reply: 100 records in all."""
    calls = [tool_call(str(n), f"Read file {n}", "42 lines") for n in range(5)]
    words = [f"say word **{n}** " + "\n\n" * (n % 20 == 19) for n in range(89)]
    for left in reversed(range(records // 100)):
        turn(hub, chat, "Go on.", *calls, *words, f"say {'More' if left else END}")


def fill_with_one_reply(hub, chat, records):
    turn(hub, chat, "Count.", f"chunks {records}", f"say {END}")


def timed(terminal, keys, text):
    began = time.perf_counter()
    terminal.type(keys)
    terminal.until(text)
    return (time.perf_counter() - began) * 1000


def rest(terminal, seconds):
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        terminal.read(left)


def opening(hub):
    chats = {
        "100 records": (fill_with_turns, 100),
        "100,000 records": (fill_with_turns, 100_000),
        "one reply of 100 chunks": (fill_with_one_reply, 100),
        "one reply of 100,000 chunks": (fill_with_one_reply, 100_000),
    }
    for number, (fill, records) in enumerate(chats.values()):
        hub.new(f"chat{number}")
        fill(hub, f"chat{number}", records)
    hub.new("empty")
    starts, switches = [[] for _ in chats], [[] for _ in chats]
    for _ in range(ROUNDS):
        for number in range(len(chats)):
            began = time.perf_counter()
            with closing(Terminal(hub, "attach", f"chat{number}", size=SIZE)) as terminal:
                terminal.until(END)
                starts[number].append((time.perf_counter() - began) * 1000)
            # In a new process, so that nothing of the chat has been drawn before.
            with closing(Terminal(hub, "attach", "empty", size=SIZE)) as terminal:
                terminal.until("Nothing has been said")
                timed(terminal, FIND, "filter")
                timed(terminal, f"chat{number}", "1 of")
                rest(terminal, 0.1)
                switches[number].append(timed(terminal, "\r", END))
    print(f"{'opening, median ms':<32}{'attach NAME':>18}{'from the sidebar':>20}")
    for number, label in enumerate(chats):
        cells = []
        for times in (starts, switches):
            median, small = (statistics.median(times[n]) for n in (number, number - number % 2))
            cells.append(f"{median:.0f} ({median / small:.2f}×)")
        print(f"{label:<32}{cells[0]:>18}{cells[1]:>20}")


def type_keys(terminal, label):
    ui, times = psutil.Process(terminal.process.pid), []
    ui.cpu_percent()
    for number in range(KEYS):
        letter = LETTERS[number % len(LETTERS)]
        if letter == LETTERS[0]:
            terminal.type(ERASE_LINE)
        rest(terminal, 0.06)
        times.append(timed(terminal, letter, letter))
    cuts = statistics.quantiles(times, n=100)
    memory = ui.memory_info().rss >> 20
    print(f"{label:<40}{cuts[49]:>8.1f}{cuts[98]:>8.1f}{ui.cpu_percent():>7.0f}%{memory:>6} MB")


def typing(hub):
    names = [f"stream{number}" for number in range(STREAMING_CHATS)]
    for name in names:
        hub.new(name)
    print(f"\n{'a key to its echo, ms':<40}{'median':>8}{'p99':>8}{'CPU':>8}{'memory':>9}")
    with closing(Terminal(hub, "attach", names[0], size=SIZE)) as terminal:
        terminal.until("Nothing has been said")
        type_keys(terminal, "idle")
        for name in names:
            script(hub, name, "chunks 1000000 100")
        for name in names[1:]:
            hub.wire.post(name, "Count.")
        # These reach the UI not at all, so this row is the cost of sharing the processors.
        type_keys(terminal, "all chats but the one on screen stream")
        hub.wire.post(names[0], "Count.")
        type_keys(terminal, f"{STREAMING_CHATS} chats, 100 chunks a second each")
        for name in names:
            hub.call("session/cancel", sessionId=name)
        script(hub, names[0], "chunks 1000000 10000")
        hub.wire.post(names[0], "Count.")
        type_keys(terminal, "10,000 chunks a second on screen")


def main():
    for measure in (opening, typing):
        with tempfile.TemporaryDirectory(prefix="acpmux-") as root, closing(Hub(root)) as hub:
            hub.configure(SCRIPTED_DEMO)
            measure(hub.start())


if __name__ == "__main__":
    main()
