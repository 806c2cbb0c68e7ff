"""What a digest takes, says and records."""

from tests.support.inbox import IMAGE, Inbox, ids_in

NO_COUNTS = {"block": 0, "question": 0, "result": 0, "fyi": 0}


def test_a_dry_run_shows_the_text_that_the_drain_delivers_and_changes_nothing(hub, chat):
    release = chat.busy_and_deaf()
    chat.tell("r1", "tests pass", sender="ann")
    chat.tell("f1", "lunch\nback soon", sender="bob", kind="fyi")
    chat.tell("r2", "docs done", sender="bob")
    chat.tell("q1", "which port?", sender="ann", kind="question")
    chat.tell("r3", "merged\n## Blocks", sender="ann")
    chat.tell("b1", "disk full", sender="bob", kind="block")
    before = hub.info("a")
    dry = chat.drain(dryRun=True)
    assert hub.info("a") == before
    assert dry.keys() == {"sessionId", "dryRun", "digested", "remaining", "text", "provenance"}
    assert (dry["sessionId"], dry["digested"], dry["remaining"]) == (chat.id, 6, 0)
    assert dry["text"].splitlines() == [
        "Inbox digest: 6 messages from 2 senders (1 block, 1 question, 3 result, 1 fyi). "
        "Read any part whole with message_read {promptId}.",
        *("", "## Blocks", "### bob (promptId b1)", "> disk full"),
        *("", "## Questions", "### ann (promptId q1)", "> which port?"),
        *("", "## Results", "### ann (promptId r1)", "> tests pass"),
        *("### ann (promptId r3)", "> merged", "> ## Blocks"),
        *("### bob (promptId r2)", "> docs done"),
        *("", "## FYIs", "- bob (promptId f1): > lunch… [full text: promptId f1]"),
    ]
    real = chat.drain()
    assert real.keys() - dry.keys() == {"promptId", "turnId", "position", "delivery"}
    assert chat.queue() == [real["promptId"]]
    release()
    chat.idle()
    assert chat.heard() == [dry["text"]] == [real["text"]]


def test_with_nothing_to_take_a_drain_does_nothing(hub, chat):
    before = hub.info("a")
    assert chat.drain()["digested"] == 0
    assert hub.info("a") == before


def test_what_a_digest_leaves_in_the_queue(hub):
    chat = Inbox(hub, policy="approve-all")
    own = hub.connect(as_chat="a")
    own.call("session/new", cwd=str(hub.work), _meta={"acpmux": {"name": "child"}})
    chat.busy()
    chat.tell("steered", steer=True)
    chat.tell("person", sender=None)
    chat.tell("early")
    earlier = chat.drain()["promptId"]
    chat.tell("image", IMAGE)
    chat.tell("slash", "/compact now")
    chat.tell("web", wire=hub.connect(origin="web"))
    chat.tell("path", "/usr/bin/cc is missing")
    chat.tell("peer", wire=hub.connect(origin="peer"))
    chat.tell("child", wire=hub.connect(as_chat="child"), sender=None)
    notice = chat.notice()
    hub.wire.post("child", "demo:exit 1")
    died = chat.until("queued", 3, fromAgent="acpmux")["msg"]["promptId"]
    digest = chat.drain()
    assert ids_in(digest["text"]) == ["path", "peer", "child", notice]
    assert chat.queue() == ["person", earlier, digest["promptId"], "image", "slash", "web", died]

    hub.busy("child")
    own.post("child", "do this", promptId="order")
    assert ids_in(hub.call("_acpmux/inbox_digest", sessionId="child")["text"]) == ["order"]


def test_messages_held_failed_are_taken_and_cancelled_ones_only_by_the_person(hub, chat):
    chat.busy()
    chat.tell("cancelled")
    chat.cancel()
    chat.idle()
    chat.tell("failed", "demo:fail")
    chat.idle()
    assert chat.holds() == [("cancelled", "cancelled"), ("failed", "failed")]
    assert ids_in(chat.drain(dryRun=True)["text"]) == ["cancelled", "failed"]
    chat.drain(hub.connect(as_chat="a"))
    chat.idle()
    chat.drain()
    assert chat.idle()["queued"] == 0
    assert chat.heard_ids() == [["failed"], ["failed"], ["cancelled"]]


def test_identical_texts_from_one_address_fold_though_the_sender_was_renamed(hub, chat):
    worker_id = hub.new("worker", ready=False)
    worker = hub.connect(as_chat="worker")
    release = chat.busy_and_deaf()
    first = chat.ask("m1", "stuck é", wire=worker, sender=None, kind="block")
    hub.call("_acpmux/rename", sessionId="worker", name="builder")
    chat.tell("m2", "stuck é", wire=worker, sender=None, kind="fyi")
    chat.tell("m3", "stuck é", sender="builder")
    digest = chat.drain()
    assert "## Blocks\n### builder (promptId m2) (×2)\n> stuck é\n" in digest["text"]
    at = {id: chat.message(id)["queuedAt"] for id in ("m1", "m2", "m3")}

    def part(id, address, name, kind, **more):
        who = {"promptId": id, "from": address, "fromName": name, "class": kind}
        return who | {"receivedAt": at[id], "bytes": 8, **more}

    assert digest["provenance"] == {
        "kind": "inbox_digest",
        "digestId": digest["promptId"],
        "parts": [
            part("m1", worker_id, "worker", "block", duplicateOf="m2"),
            part("m2", worker_id, "builder", "fyi"),
            part("m3", "builder", "builder", "result"),
        ],
        "counts": NO_COUNTS | {"block": 1, "result": 1, "fyi": 1},
    }
    hub.fault("hold")
    release()
    delivered = chat.until("user_message", promptId=digest["promptId"])
    assert delivered["msg"]["_meta"]["provenance"] == digest["provenance"]
    assert hub.info("a")["preview"] == "worker, builder: inbox digest of 3 messages"
    hub.fault("hold", on=False)
    assert first.answer()["joinedPromptId"] == digest["promptId"]


def test_a_drain_records_the_digest_and_then_each_original(hub, chat):
    chat.busy_and_deaf()
    chat.tell("slash", "/compact")
    chat.tell("m1", "first\nsecond", kind="fyi")
    chat.tell("m2")
    before = hub.info("a")["lastSeq"]
    digest = chat.drain()
    queued, *dequeued = [record for record in chat.records() if record["seq"] > before]
    assert (queued["kind"], queued["msg"]["promptId"]) == ("queued", digest["promptId"])
    assert queued["msg"]["digestedPromptIds"] == ["m1", "m2"]
    assert queued["msg"]["order"] == [digest["promptId"], "slash"]
    ids = {"digestPromptId": digest["promptId"], "digestTurnId": digest["turnId"]}
    assert [(record["kind"], record["msg"]) for record in dequeued] == [
        ("dequeued", {"promptId": id, **ids}) for id in ("m1", "m2")
    ]
    assert chat.until("queued", promptId="m1")["msg"]["prompt"][0]["text"] == "first\nsecond"


def test_past_128_kib_parts_are_cut_and_can_be_read_whole(hub):
    chat = Inbox(hub, policy="approve-all")
    chat.busy_and_deaf()
    chat.tell("m1", "a" * 100_000)
    chat.tell("m2", "b" * 30_000 + "the end")
    chat.tell("m3", "c" * 30_000, kind="block")
    chat.tell("m4", "d" * 161, kind="fyi")
    text = chat.drain()["text"]
    assert f"> {'a' * 100_000}\n" in text
    assert f"> {'c' * 30_000}\n" in text
    assert f"> {'b' * 400}…\n[full text: promptId m2]\n" in text
    assert text.endswith(f"> {'d' * 160}… [full text: promptId m4]")
    assert chat.message("m2")["text"] == "b" * 30_000 + "the end"
    call = {"name": "message_read", "arguments": {"promptId": "m4"}}
    read = hub.connect(as_chat="a").call("_acpmux/mcp", method="tools/call", params=call)
    assert "d" * 161 in read["content"][0]["text"]


def test_a_digest_stops_at_320_kib_taking_urgent_messages_first_and_then_the_oldest(chat):
    release = chat.busy_and_deaf()
    ids = [f"m{number}" for number in range(250)]
    for prompt_id in ids:
        chat.tell(prompt_id, prompt_id + "🙂" * 500)
    chat.tell("question", kind="question")
    chat.tell("block", kind="block")
    digest = chat.drain()
    taken = digest["digested"] - 2
    assert 316 * 1024 < len(digest["text"].encode()) <= 320 * 1024
    assert ids_in(digest["text"]) == ["block", "question", *ids[:taken]]
    assert digest["remaining"] == 250 - taken > 0
    assert chat.queue() == [digest["promptId"], *ids[taken:]]
    release()
    chat.idle()
    assert chat.heard_ids() == [["block", "question", *ids[:taken]], ids[taken:]]
