"""`acpmuxctl send`."""

from argparse import Namespace

from acpmuxctl.client import Client
from acpmuxctl.console import console
from acpmuxctl.content import prompt_content, warn_of_unconfirmed_files, warn_of_unread_stdin
from acpmuxctl.prompting import Prompting
from acpmuxctl.wire import given
from acpmuxd.common.wire import steers_by_default


def send(args: Namespace) -> None:
    options = given(
        promptId=args.prompt_id,
        steer=args.steer or (steers_by_default(args.message_class) and not args.no_steer),
        fromAgent=args.sender,
        supersede=args.supersede,
        **{"class": args.message_class},
    )
    with Client(args.host) as client, Prompting(client, args.name, options) as prompting:
        # Even a file that cannot be read leaves open the fate of an earlier sending of this id.
        content = prompt_content(args.text, args.attach)
        client.set_timeout(args.timeout)
        try:
            if args.no_wait:
                accepted = prompting.submit(content)
                console.result(accepted, accepted["promptId"])
                console.flush()
                warn_of_unconfirmed_files(content)
            else:
                prompting.print_reply(content)
        except KeyboardInterrupt:
            console.note(prompting.whereabouts())
            raise
    warn_of_unread_stdin()
