"""The lines of `session tail`."""

from acpmuxctl.output.tail import TailPrinter

REMEDY = "Then: acpmuxctl session start a"


def test_the_hubs_remedies_name_the_host_and_an_agents_words_are_left_alone(capsys):
    transcript = TailPrinter("far")
    for seq, (kind, msg) in enumerate(
        [
            ("remark", {"text": REMEDY}),
            ("agent_state", {"state": "failed", "text": REMEDY}),
            ("turn_result", {"status": "failed", "error": {"message": REMEDY}}),
            ("task_update", {"status": "ok", "summary": REMEDY}),
            ("agent_message_chunk", {"content": {"type": "text", "text": REMEDY}}),
        ]
    ):
        transcript.add({"seq": seq, "at": 0, "turnId": "t", "kind": kind, "msg": msg})
    transcript.finish()
    lines = capsys.readouterr().out.splitlines()
    assert ["-H far" in line for line in lines] == [True, True, True, False, False]


def test_brakes_are_one_line_each_and_a_wait_for_a_slot_is_none(capsys):
    def blocked(brake):
        return "blocked", {"blockedBy": brake, "blockedUntil": None, "text": "why"}

    transcript = TailPrinter()
    for seq, (kind, msg) in enumerate(
        [
            *(blocked("slot"), blocked(None)),
            ("turn_result", {"status": "failed", "error": {"message": "429"}, "cutBy": "outage"}),
            *map(blocked, ("outage", "outage", "slot", None)),
            *(("chat_changed", {"paused": on}) for on in (True, False)),
            *(("chat_changed", {"budget": size}) for size in ("20usd", None)),
        ]
    ):
        transcript.add({"seq": seq, "at": 0, "turnId": None, "kind": kind, "msg": msg})
    assert [line[9:] for line in capsys.readouterr().out.splitlines()] == [
        "turn cut by an outage; it will continue",
        "blocked: outage, reset time unknown: why",
        *("no longer blocked", "paused", "resumed", "budget: 20usd", "budget: none"),
    ]
