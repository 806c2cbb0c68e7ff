"""`acpmuxctl acp` and `mcp`. Each imports only its own bridge: `mcp` runs once for every chat."""

from argparse import Namespace

from acpmuxctl.failure import usage_error


def acp(args: Namespace) -> None:
    from acpmuxctl.bridges.acp import AcpBridge

    if args.peer_name and args.origin != "peer":
        raise usage_error("--peer-name names a peer", "Add --origin peer.")
    AcpBridge(args.host, args.origin, args.peer_name).run()


def mcp(_: Namespace) -> None:
    from acpmuxctl.bridges.mcp import McpBridge

    McpBridge().run()
