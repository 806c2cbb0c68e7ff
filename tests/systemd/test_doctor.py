import json
import re

LINGER = """
mount -t tmpfs -o mode=755 tmpfs /var/lib/systemd
mkdir /var/lib/systemd/linger
"""


def doctor(host, **options):
    """The checks that failed, by name."""
    done = host.run("acpmuxctl", "doctor", "--json", check=False, **options)
    report = json.loads(done.stdout)
    assert all(check["remedy"] for check in report["checks"] if check["status"] != "ok")
    failed = {check["name"]: check for check in report["checks"] if check["status"] == "failed"}
    assert (done.returncode, report["ok"]) == ((1, False) if failed else (0, True))
    return failed


def test_a_new_host_is_ready_once_its_faults_are_mended(make_mounts, make_host):
    host = make_host(enter=make_mounts(LINGER).enter)
    host.write(host.config, '[harness.claude]\nargv = ["no-such-claude"]\n')
    failed = doctor(host)
    assert failed.keys() == {"linger", "units", "harness claude"}
    assert "npm install" in failed["harness claude"]["remedy"]
    said = host.run("acpmuxctl", "doctor", check=False).stdout
    assert "sudo loginctl enable-linger" in said

    host.run("sh", "-c", re.search("`(.*)`", failed["units"]["remedy"])[1])
    host.run("sh", "-c", "touch /var/lib/systemd/linger/$(id -un)")
    host.write(host.config, 'default_harness = "demo"\n')
    assert doctor(host) == {}
    assert "Linger is on" in host.ctl("install")


def test_each_fault_is_named(host):
    def faults(**options):
        return {name: check for name, check in doctor(host, **options).items() if name != "linger"}

    host.write(host.config, "policy = 3\n")
    assert faults().keys() == {"config"}

    host.write(host.home / "own/agent", "")
    host.run("chmod", "+x", "own/agent")
    harnesses = '[harness.gone]\nargv = ["agent"]\n[harness.own]\nargv = ["agent"]\n'
    harnesses += f'env = {{ PATH = "{host.home}/own" }}\n'
    host.write(host.config, f'default_harness = "demo"\n{harnesses}')
    assert faults().keys() == {"harness gone"}

    host.write(host.config, 'default_harness = "demo"\n')
    assert faults(env={"XDG_STATE_HOME": "/run/small-disk"}).keys() == {"disk"}
    host.systemctl("mask", "--now", "dbus.socket", "dbus.service")
    assert faults().keys() == {"bus", "launcher"}

    host.ctl("daemon", "stop")
    host.write(host.state / "acpmux.db", "not a database " * 100)
    assert "damaged" in faults()["socket"]["detail"]


def test_a_missing_manager_is_a_fault_only_where_systemd_runs(bare):
    bare.write(bare.config, 'default_harness = "demo"\n')
    bare.env["XDG_RUNTIME_DIR"] = "/nonexistent"
    assert doctor(bare).keys() == {"manager"}
    bare.run("rmdir", "/run/systemd/system")  # In this host's own /run.
    assert doctor(bare) == {}
