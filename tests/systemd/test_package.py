"""One test, since each worker that got a part of it would build the package again."""

import re
import subprocess

import pytest

from tests.support.hub import eventually
from tests.systemd.host import ROOT
from tests.systemd.mounts import IS_ROOT

# An overlay on /usr takes the package's files, and dpkg gets a copy of its database.
THROW_AWAY_ROOT = """
umask 022
mkdir layers dpkg
cp -r /var/lib/dpkg/status dpkg
mkdir dpkg/info dpkg/updates
cp /var/lib/dpkg/info/format /var/lib/dpkg/info/*.list dpkg/info
# Root may be in a container, whose /tmp cannot hold an upper layer.
if [ "$(id -u)" = 0 ]; then mount -t tmpfs tmpfs layers; else options=userxattr,; fi
mkdir layers/work layers/usr
# Only root could write to the real folders, so those that the package needs are made ours.
dpkg-deb -c acpmux_*.deb | awk '/^d/ {print $6}' | (cd layers && xargs mkdir -p)
mount -t overlay overlay -o "${options}lowerdir=/usr,upperdir=layers/usr,workdir=layers/work" /usr
"""
COMPLETE = """
. /usr/share/bash-completion/completions/acpmuxctl
COMP_WORDS=(acpmuxctl bg start --mem) COMP_CWORD=3
$(complete -p acpmuxctl | sed 's/.*-F \\([^ ]*\\).*/\\1/') 2>/dev/null
echo "${COMPREPLY[@]}"
"""


def check_files(host):
    units = host.run("sh", "-c", "ls /usr/lib/systemd/user/acpmux*").stdout.split()
    assert len(units) == len(list((ROOT / "units").iterdir()))
    verified = host.run("systemd-analyze", "--user", "verify", *units)
    assert "acpmux" not in verified.stdout + verified.stderr
    page = host.run("man", "--warnings", "acpmuxctl")
    assert ("--supersede" in page.stdout, page.stderr) == (True, "")
    assert "--daemon" in host.run("man", "acpmuxd").stdout
    assert host.run("bash", "-c", COMPLETE).stdout == "--memory-max\n"
    host.run("zsh", "-n", "/usr/share/zsh/vendor-completions/_acpmuxctl")
    assert "runner/__pycache__/main." in host.run("find", "/usr/lib/acpmux").stdout
    assert host.run("find", "/usr/lib/acpmux", "-name", "app.tcss").stdout
    python = "/usr/lib/acpmux/bin/acpmux-python"
    host.run(python, "-EPc", "import acpmuxctl.ui.app, acpmuxctl.commands.hub.demo, daemon")


def check_documented_journal_lines(host, task):
    host.ctl("send", "review", "demo:later 0 Nothing new.")
    host.event("ACPMUX_EVENT=background_turn", "ACPMUX_STATE=ended")
    lines = re.findall(r"(?m)^journalctl .*", (ROOT / "docs/operations.md").read_text())
    assert lines
    for line in lines:
        assert "acpmuxd" in host.run("sh", "-c", line, env={"task": task["id"]}).stdout, line


@pytest.mark.timeout(600)
def test_the_package_installs_serves_a_user_upgrades_in_mid_turn_and_leaves_the_state(
    tmp_path, make_mounts, make_host
):
    subprocess.run([ROOT / "packaging/build-deb", tmp_path], check=True)
    (deb,) = tmp_path.glob("*.deb")
    subprocess.run(["lintian", "--fail-on", "error", deb], check=True)
    root = make_mounts(THROW_AWAY_ROOT)

    def dpkg(*words):
        private = [f"--admindir={tmp_path}/dpkg", "--log=/dev/null", "--no-triggers"]
        as_root = [] if IS_ROOT else ["unshare", "--map-root-user"]
        argv = [*root.enter, *as_root, "dpkg", *private, *words]
        subprocess.run(argv, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}, check=True)

    host = make_host(enter=root.enter, options=["--as-nobody"] * IS_ROOT, path="/usr/bin:/bin")
    assert host.run("id", "-u").stdout != "0\n"
    dpkg("--install", deb)
    check_files(host)
    host.systemctl("daemon-reload")
    assert host.show("UnitFileState", "acpmux.socket") == host.show("UnitFileState") == "disabled"

    host.systemctl("start", "acpmux.socket")
    assert host.json("bg", "list")["tasks"] == []
    host.new_chat("review")
    assert "background task" in host.ctl("send", "review", "demo:mcp bg_list").lower()
    task, release = host.gated_task("-s", "review")
    end_turn = host.begin_turn("review")
    old_hub = host.show("MainPID")

    dpkg("--install", deb)
    assert host.show("MainPID") == old_hub
    assert host.json("install")["service"] == "/usr/lib/systemd/user/acpmux.service"
    assert host.show("MainPID") != old_hub
    assert host.json("bg", "list")["tasks"][0]["pid"] == task["pid"]
    assert end_turn() == "before,after\n"
    release()
    (notice,) = host.notices(task)
    assert "(exit 0)" in notice
    assert len(host.agent_log("start")) == 1
    check_documented_journal_lines(host, task)

    last, release = host.gated_task("-s", "review")
    host.ctl("uninstall")
    dpkg("--purge", "acpmux")
    assert host.run("test", "-e", "/usr/lib/acpmux", check=False).returncode
    release()
    eventually(lambda: host.show("ActiveState", last["unit"]) == "inactive")
    dpkg("--install", deb)
    assert [task["status"] for task in host.json("bg", "list")["tasks"]] == ["ok", "ok"]
