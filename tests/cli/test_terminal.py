"""What reaches a terminal."""

import unicodedata

from tests.cli.running import without_styles

TRICKS = "\x1b]0;title\x07\x1b[2J\x9b31m\u202eend"


def shown(spawn, hub, *args, **options):
    running = spawn(hub, *args, **{"columns": 200, **options})
    assert running.finish() == 0, running.out
    return running.out


def test_text_from_agents_and_tasks_carries_no_control_codes(hub, chat, spawn):
    hub.wire.prompt(chat, f"demo:say {TRICKS}", promptId="p")
    task = hub.start_task(["printf", "%s", TRICKS], description=TRICKS)["id"]
    hub.call("_acpmux/bg/wait", id=task)
    hub.wire.post(chat, f"demo:ask execute {TRICKS}")
    hub.until(chat, "permission_request")
    hub.wire.post(chat, TRICKS, fromAgent="w")
    for args in (
        ["send", chat, f"demo:say {TRICKS}", "--prompt-id", "p"],
        ["ls"],
        ["last", chat],
        ["last", chat, "--json"],
        ["pending"],
        *(["session", verb, chat] for verb in ("info", "tail", "queue", "inbox", "export")),
        ["session", "tail", chat, "--kind", "agent_message_chunk"],
        ["session", "message", chat, "p"],
        ["bg", "list"],
        ["bg", "output", task],
    ):
        text = shown(spawn, hub, *args, env={"TERM": "dumb"})
        assert "end" in text, args
        assert text.replace("\n", "").isprintable(), args


def test_tables_fit_the_terminal_and_a_pipe_gets_everything(hub, spawn):
    hub.new("a-chat-with-a-long-name")
    hub.wire.prompt("a-chat-with-a-long-name", "demo:say " + "漢字" * 30)
    text = shown(spawn, hub, "ls", columns=70, env={"TERM": "dumb"})
    for line in text.splitlines():
        assert sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) <= 70
    assert "a-chat-with-a-long-name" in text
    assert text.endswith("…\n")
    assert "HARNESS" not in text
    assert "漢字" * 30 in hub.cli("ls").stdout


def test_colour_needs_a_terminal_and_yields_to_no_color(hub, chat, spawn):
    coloured, plain = shown(spawn, hub, "ls"), shown(spawn, hub, "ls", env={"NO_COLOR": "1"})
    assert without_styles(coloured) != coloured
    assert without_styles(plain) == plain
    assert "\x1b" not in hub.cli("ls", env={"TERM": "xterm"}).stdout


def test_a_long_wait_shows_progress_and_wipes_it(hub, spawn):
    task = hub.start_task("sleep 600")["id"]
    waiting = spawn(hub, "bg", "wait", task, columns=80).until(f"waiting for task {task}")
    hub.call("_acpmux/bg/stop", id=task)
    assert waiting.finish() == 125
    assert waiting.out.endswith("\r\x1b[KBackground command stopped: sleep 600\n")
