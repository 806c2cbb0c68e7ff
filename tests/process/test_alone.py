"""The tests in alone/ disturb a manager or need a quiet one, so each file gets its own."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.process.rig import ROOT


@pytest.mark.timeout(600)  # Each test in the file has the usual limit.
@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("alone/*.py")), ids=lambda path: path.stem
)
def test_beside_a_manager_of_its_own(path, tmp_path):
    pytest_argv = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-pno:cacheprovider",
        f"--basetemp={tmp_path}/inner",
        path,
    ]
    subprocess.run([ROOT / "tests/support/with-systemd", *pytest_argv], cwd=ROOT, check=True)
