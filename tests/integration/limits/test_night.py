"""A night of healthy work is never held: a lead, 30 workers, and 100 rounds."""

import json

WORKERS, ROUNDS = 30, 100


def call(tool, **arguments):
    return f"demo:mcp {tool} {json.dumps(arguments)}"


def test_a_lead_and_30_workers_are_never_held_in_100_rounds(hub):
    """All rounds are one chain, in which no prompt of the person's resets a counter."""
    hub.configure(policy="approve-all")
    hub.new("lead")
    workers = [f"w{number}" for number in range(WORKERS)]
    for name in workers:
        hub.new(name, parent="lead", ready=False)
    first_worker = hub.connect(as_chat="w0")
    for round_ in range(ROUNDS):
        orders = []
        for number, name in enumerate(workers):
            task = [call("bg_start", command="true")] if (round_ + number) % 50 == 0 else []
            work = ["demo:tool Edit a file", *task, "demo:say Done."]
            orders.append(call("send", to=name, text="\n".join(work)))
        # The lead has no model, so a worker's message is its script for the round.
        first_worker.post("lead", "\n".join(orders), **{"class": "fyi"})
        hub.call("_acpmux/wait", sessionId="lead", settled=True, timeoutMs=30_000)
        assert hub.call("_acpmux/pending")["pending"] == []
    assert hub.probe("chats.hops", chat="lead") >= 2 * ROUNDS
    assert hub.call("_acpmux/usage")["total"]["turns"] > WORKERS * ROUNDS
    assert not any(hub.records(name, "blocked", "queue_held") for name in ("lead", *workers))
