"""`acpmuxctl doctor`."""

from argparse import Namespace
from dataclasses import asdict

from acpmuxctl.host.checks import Finding, findings
from acpmuxctl.output.console import console

_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}


def _print(finding: Finding) -> None:
    console.write(f"{finding.status:9}", _STYLES[finding.status])
    console.write(f"{finding.name:17} {finding.detail}\n")
    if finding.remedy:
        console.write(f"{'':27}{finding.remedy}\n", "bold")
    console.flush()


def run(args: Namespace) -> int:
    found = []
    for finding in findings():
        found.append(finding)
        if not args.json:
            _print(finding)
    failed = [finding.name for finding in found if finding.status == "failed"]
    verdict = f"\nTo fix: {', '.join(failed)}." if failed else "\nThis host is ready."
    console.result({"ok": not failed, "checks": list(map(asdict, found))}, verdict)
    return 1 if failed else 0
