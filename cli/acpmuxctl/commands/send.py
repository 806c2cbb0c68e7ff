"""`acpmuxctl send`."""

from argparse import Namespace

from acpmuxctl.client import Client
from acpmuxctl.console import console
from acpmuxctl.content import file_block, text_block
from acpmuxctl.failure import Failure
from acpmuxctl.prompting import Prompting
from acpmuxctl.wire import given


def send(args: Namespace) -> None:
    content = [text_block(args.text), *map(file_block, args.attach)]
    options = given(
        promptId=args.prompt_id,
        steer=args.steer or (args.message_class == "block" and not args.no_steer),
        fromAgent=args.sender,
        supersede=args.supersede,
        **{"class": args.message_class},
    )
    with Client(args.host, args.timeout) as client:
        prompting = Prompting(client, args.name, content, options)
        try:
            if args.no_wait:
                accepted = prompting.submit()
                console.result(accepted, accepted["promptId"])
            else:
                prompting.print_reply()
        except KeyboardInterrupt:
            console.note(prompting.whereabouts())
            raise
        except Failure as failure:
            cut_off = failure.reason == "host.unreachable" and client.has_met_hub
            if cut_off or failure.reason == "wait.timeout":
                failure.hint = prompting.whereabouts()
            raise
