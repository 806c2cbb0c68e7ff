"""`acpmuxctl session queue`, `message` and `inbox`: the prompts that wait."""

from argparse import Namespace

from acpmuxctl.commands.prompt_input import text_block
from acpmuxctl.output.console import console
from acpmuxctl.output.table import Row, Table, age, print_fields
from acpmuxctl.rpc.client import Client
from acpmuxctl.wire import Json, given
from acpmuxd.common.text import count


def _entry_row(position: int, entry: Json) -> Row:
    return [
        str(position),
        entry["promptId"],
        entry["fromAgent"] or "person",
        entry["class"] or "-",
        (entry["held"], "yellow") if entry["held"] else "-",
        age(entry["queuedAt"]),
        entry["prompt"],
    ]


def show(args: Namespace) -> None:
    with Client(args.host) as client:
        chat = client.chat(args.name, with_queue=True)
    if args.json:
        console.json_line(chat)
    elif chat["queue"]:
        table = Table(
            "#", "PROMPT_ID", "FROM", "CLASS", "HELD", "AGE", "TEXT", spare=("AGE", "CLASS")
        )
        table.print([_entry_row(*numbered) for numbered in enumerate(chat["queue"], 1)])
        if any(entry["held"] == "next_turn" for entry in chat["queue"]):
            console.note(
                "next_turn: the agent already knows of this, so it starts no turn and joins the "
                "next one. Nothing needs doing."
            )
    else:
        console.note(f"Nothing waits in {chat['name']}.")


def _change(args: Namespace, method: str, done: str, done_if: str = "", **change: object) -> None:
    params = given(sessionId=args.name, promptId=args.prompt_id, **change)
    with Client(args.host) as client:
        console.result(client.call(method, params, done_if=done_if), done)


def remove(args: Namespace) -> None:
    _change(args, "_acpmux/queue_remove", "Withdrawn.", done_if="prompt.not_waiting")


def edit(args: Namespace) -> None:
    _change(args, "_acpmux/queue_edit", "Edited.", op="update", prompt=[text_block(args.text)])


def move(args: Namespace) -> None:
    _change(args, "_acpmux/queue_edit", "Moved.", op="move", position=args.position)


def send_now(args: Namespace) -> None:
    _change(args, "_acpmux/queue_edit", "Sent ahead.", done_if="prompt.not_waiting", op="send_now")


def resume(args: Namespace) -> None:
    _change(args, "_acpmux/queue_edit", "Resumed.", op="resume")


def message(args: Namespace) -> None:
    with Client(args.host) as client:
        found = client.call("_acpmux/message", {"sessionId": args.name, "promptId": args.prompt_id})
    if args.json:
        console.json_line(found)
        return
    print_fields(
        {
            "prompt": found["promptId"],
            "state": " ".join(filter(None, (found["state"], found["held"], found["stopReason"]))),
            "error": found["error"],
            "from": found["fromAgent"] or "person",
            "class": found["class"],
            "queued": f"{age(found['queuedAt'])} ago",
            "attempts": found["attempts"],
            "joined": found["joinedPromptId"],
        }
    )
    console.write(f"\n{found['text']}")
    console.end_line()


def inbox(args: Namespace) -> None:
    dry_run = args.dry_run or not args.digest
    with Client(args.host) as client:
        console.progress(f"digesting the inbox of {args.name}")
        digest = client.call("_acpmux/inbox_digest", {"sessionId": args.name, "dryRun": dry_run})
    if args.json:
        console.json_line(digest)
        return
    if not digest["digested"]:
        console.note(f"No agent message in {args.name} can be digested.")
    elif dry_run:
        console.write(digest["text"])
        console.end_line()
    else:
        how = "steers the running turn" if digest["delivery"] == "steer" else "is queued"
        taken = count(digest["digested"], "message")
        console.line(f"Digested {taken} into prompt {digest['promptId']}, which {how}.")
    if digest["remaining"]:
        console.note(f"{count(digest['remaining'], 'more message')} did not fit.")
