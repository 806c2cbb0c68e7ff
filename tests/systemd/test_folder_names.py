"""State folders whose names are not ASCII, under the units."""

import os


def test_a_cyrillic_state_folder_serves_and_a_damaged_one_is_refused_with_no_restart_loop(bare):
    bare.env["XDG_STATE_HOME"] = str(bare.home / "данные")
    bare.ctl("install")
    bare.new_chat()
    assert bare.json("daemon", "status")["stateDir"] == f"{bare.home}/данные/acpmux"
    bare.ctl("daemon", "stop")
    bare.write(bare.home / "данные/acpmux/acpmux.db", "not a database " * 100)
    bare.systemctl("start", "acpmux.service")
    assert "данные" in bare.refusal("ls")["message"]
    assert bare.show("NRestarts") == "0"


def test_install_refuses_a_state_folder_that_systemd_would_drop_and_its_remedy_works(bare):
    folder = bare.home / os.fsdecode(b"\xff")
    bare.run("mkdir", folder)
    bare.env["XDG_STATE_HOME"] = str(folder)
    refusal = bare.refusal("install")
    assert (refusal["reason"], "not UTF-8" in refusal["message"]) == ("host.bad_path", True)
    bare.run("sh", "-c", f"{refusal['hint'].partition(': ')[2]} && acpmuxctl install")
    bare.new_chat()
    assert bare.json("bg", "start", "--wait", "true")["status"] == "ok"
    assert (folder / "acpmux/acpmux.db").exists()
