"""What a command is given, and what is kept from everyone else."""

import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxd.process.job_folder import write_spec
from acpmuxd.process.job_spec import Spec, runner_argv, shell_argv
from tests.process.rig import AWAIT_GATE, ENV, ROOT, output, runner_pid, systemctl

OK = (0, None, None)
ODD = "a b%h%% $$ ${HOME} 'q\" \\n"
raw_text = st.binary().map(lambda data: data.decode(errors="surrogateescape"))


async def start_from_another_hub(rig, job, *options, **where):
    hub = await rig.hub_process(job, *options, **where)
    line = await hub.stdout.readline()
    hub.kill()
    await hub.wait()
    assert line == b"started\n"


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.builds(
        Spec,
        st.lists(raw_text),
        raw_text,
        st.dictionaries(raw_text, raw_text),
        raw_text,
        st.none() | st.floats(min_value=0),
        st.none() | st.integers(min_value=0),
    )
)
def test_any_spec_survives_storage(spec):
    assert Spec.from_bytes(spec.to_bytes()) == spec


def test_a_version_1_spec_still_reads():
    stored = (
        b"acpmux-spec 1\narg 2\nls\narg 3\na\nb\ncwd 1\n/\nenv_name 1\nK\nenv_value 1\n\xff\n"
        b"wake_socket 2\n/s\ntimeout_secs 3\n1.5\nmemory_max 2\n64\n"
    )
    assert Spec.from_bytes(stored) == Spec(["ls", "a\nb"], "/", {"K": "\udcff"}, "/s", 1.5, 64)
    with pytest.raises(ValueError, match="damaged"):
        Spec.from_bytes(stored[:-2])
    with pytest.raises(ValueError, match="another version"):
        Spec.from_bytes(stored.replace(b"spec 1", b"spec 2"))


async def test_arguments_environment_and_folder_arrive_byte_for_byte(rig):
    word = ODD + "\n\udcff"
    (folder := rig.home / word).mkdir()
    jobs = (
        rig.start(["printf", "%s|", word, ""]),
        rig.start(["/usr/bin/env"], env={"ONLY": word}),
        rig.start(["pwd"], cwd=str(folder)),
    )
    for job, printed in zip(jobs, (f"{word}||", f"ONLY={word}\n", f"{folder}\n"), strict=True):
        assert await rig.outcome(job) == OK
        assert output(job) == os.fsencode(printed)


async def test_a_program_on_the_callers_path_alone_starts(rig):
    (rig.home / "tool").write_text("#!/bin/sh\necho found\n")
    (rig.home / "tool").chmod(0o755)
    env = {"PATH": str(rig.home)}
    for argv in (["tool"], shell_argv("tool", env)):
        job = rig.start(argv, env=env)
        assert await rig.outcome(job) == OK
        assert output(job) == b"found\n"


async def test_a_command_inherits_none_of_the_hubs_odd_state(rig):
    job = rig.define(
        f"{AWAIT_GATE}; umask; ulimit -Sn; cat; ls /proc/self/fd; exec cat /proc/$$/status"
    )
    await start_from_another_hub(rig, job, "--odd-state")
    rig.supervise(job)
    rig.open_gate()
    assert await rig.outcome(job) == OK
    printed = output(job).decode()
    assert printed.startswith("0022\n1024\n0\n1\n2\n3\nName:")
    for mask in ("SigBlk", "SigIgn"):
        # Signals 32 and 33 are the C library's own.
        assert int(re.search(rf"{mask}:\s(\w+)", printed)[1], 16) & (2**31 - 1) == 0


async def test_an_odd_install_path_works_and_may_vanish_under_a_running_job(rig):
    install = rig.home / ODD
    no_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "acpmuxd", install / "acpmuxd", ignore=no_caches)
    job = rig.define(f"{AWAIT_GATE}; kill -9 $$", kind="agent", under=install.with_name(ODD + "2"))
    await start_from_another_hub(rig, job, root=install)
    assert f"{install}/acpmuxd" in Path(f"/proc/{runner_pid(job)}/cmdline").read_text()
    assert list(install.glob("acpmuxd/process/runner/__pycache__/main.*.pyc"))
    shutil.rmtree(install)
    rig.supervise(job)
    rig.open_gate()
    assert await rig.outcome(job) == (None, 9, "signal")


@pytest.mark.parametrize("launcher", ["direct"])
@pytest.mark.parametrize("kind", ["task", "agent"])
async def test_the_runner_imports_no_python_of_the_standard_library(rig, kind):
    def imports(*argv):
        timed = [sys.executable, "-X", "importtime", *argv]
        lines = subprocess.run(timed, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in lines.splitlines()}

    job = rig.define("true", kind=kind)
    write_spec(job.folder, rig.specs[job])
    added = imports(*runner_argv(job)[1:]) - imports("-I", "-S", "-c", "")
    assert "acpmuxd.process.runner.main" in added
    written_in_c = {"_ctypes", "_socket", "fcntl", "mmap", "resource", "select"}
    assert {name for name in added if not name.startswith("acpmuxd")} <= written_in_c


async def test_a_secret_is_in_no_file_argv_or_unit_property_once_the_command_runs(rig):
    job = rig.start("echo up; sleep 300 # s3cret", env=ENV | {"KEY": "s3cret"})
    assert stat.S_IMODE(os.stat(f"{job.folder}/spec").st_mode) == 0o600
    await rig.first_line(job)
    files = list(Path(job.folder).iterdir())
    for path in (*files, Path(job.folder), Path(job.folder).parent):
        assert path.stat().st_mode & 0o077 == 0
    for path in (*files, *(Path(f"/proc/{runner_pid(job)}/{n}") for n in ("cmdline", "environ"))):
        assert b"s3cret" not in path.read_bytes()
    if unit := rig.supervisor.unit_name(job):
        assert "s3cret" not in systemctl("show", unit)


@pytest.mark.parametrize("launcher", ["systemd"])
@pytest.mark.parametrize("kind", ["task", "agent"])
async def test_a_job_is_a_unit_in_its_kinds_slice_that_systemctl_can_stop(rig, kind):
    job = await rig.running("sleep 300", kind=kind)
    unit = rig.supervisor.unit_name(job)
    assert unit == f"acpmux-{kind}-{job.id}.service"
    assert f"/acpmux-{kind}s.slice/{unit}" in Path(f"/proc/{rig.pids[job]}/cgroup").read_text()
    systemctl("stop", unit)
    assert await rig.outcome(job) == (None, 15, "stopped")
