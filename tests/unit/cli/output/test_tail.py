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
