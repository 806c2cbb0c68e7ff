"""new, ensure, run, send, ls, last, wait and pending."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.hub import eventually


def test_a_new_chat_gets_the_callers_folder_environment_and_options(hub):
    (hub.work / "sub").mkdir()
    options = ["-m", "demo/large", "--cwd", "sub", "--policy", "approve-all"]
    assert hub.cli("new", "-n", "a", *options, env={"MINE": "é%$x"}).stdout == "a\n"
    reply = hub.cli("send", "a", 'demo:run echo "$MINE $PWD"').stdout
    assert reply == f"é%$x {hub.work}/sub\nexit 0\n"
    assert hub.info("a")["model"] == "large"


def test_new_queues_its_prompt_and_the_reply_is_left_unread(hub):
    name = hub.cli("new", "first words").stdout.strip()
    assert hub.idle(name)["unread"]
    assert "idle*" in hub.cli("ls").stdout
    assert hub.cli("last", name).stdout == "echo: first words\n"


def test_racing_ensures_make_one_chat(hub):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: hub.cli("ensure", "a", "--json"), range(4)))
    assert len({json.loads(done.stdout)["sessionId"] for done in runs}) == 1
    assert hub.cli("new", "-n", "a", check=False).returncode == 1


def test_run_prints_only_the_reply_and_closes_its_chat(hub):
    done = hub.cli(
        "run", "-n", "a", "-", input="demo:think hm\ndemo:say x\ndemo:tool t\ndemo:say y"
    )
    assert (done.stdout, done.stderr) == ("x\n\ny\n", "")
    assert hub.info("a")["status"] == "closed"


def test_an_interrupted_run_closes_its_chat(hub, spawn):
    run = spawn(hub, "run", "-n", "a", "demo:say begun\ndemo:sleep 600").until("begun")
    run.process.send_signal(signal.SIGINT)
    assert run.finish() == 130
    assert hub.info("a")["status"] == "closed"


def test_a_wrong_name_gives_status_4_and_the_near_ones(hub):
    hub.new("review", ready=False)
    done = hub.cli("send", "reveiw", "hi", check=False)
    assert done.returncode == 4
    assert "review" in done.stderr
    error = json.loads(hub.cli("--json", "last", "reveiw", check=False).stderr)
    assert error["data"]["reason"] == "session.not_found"


def test_a_failed_turn_gives_status_1_and_its_cause(hub, chat):
    done = hub.cli("send", chat, "demo:fail out of tea", check=False)
    assert done.returncode == 1
    assert "out of tea" in done.stderr


def test_a_repeated_prompt_id_prints_the_first_reply_and_runs_nothing(hub, chat):
    assert hub.cli("send", chat, "hi", "--prompt-id", "p").stdout == "echo: hi\n"
    answer = json.loads(hub.cli("send", chat, "hi", "--prompt-id", "p", "--json").stdout)
    assert (answer["text"], answer["_meta"]["acpmux"]["duplicate"]) == ("echo: hi", True)
    assert hub.heard(chat) == ["hi"]


def test_only_steer_and_class_block_steer(hub, chat):
    hub.busy(chat)

    def state(*options):
        done = hub.cli("send", chat, "x", "--no-wait", "--json", "--from", "w", *options)
        return json.loads(done.stdout)["state"]

    assert [state("--steer"), state("--class", "block")] == ["steered", "steered"]
    assert [state(), state("--class", "block", "--no-steer")] == ["queued", "queued"]


def test_a_superseded_sender_is_told(hub, chat, spawn):
    hub.busy(chat)
    first = spawn(hub, "send", chat, "old", "--from", "w", "--supersede", "k")
    hub.until_summary(chat, lambda summary: summary["queued"])
    newer = hub.cli("send", chat, "new", "--from", "w", "--supersede", "k", "--no-wait").stdout
    assert first.finish() == 0
    assert newer.strip() in first.err


def test_a_prompt_outlives_its_senders_timeout_and_interrupt(hub, chat, spawn):
    release = hub.busy(chat)
    interrupted = spawn(hub, "send", chat, "one", "--prompt-id", "p1")
    hub.until_summary(chat, lambda summary: summary["queued"])
    interrupted.process.send_signal(signal.SIGINT)
    assert interrupted.finish() == 130
    # It is sent first, because on a busy host the time can run out before the client has sent it.
    hub.cli("send", chat, "two", "--no-wait", "--prompt-id", "p2")
    late = hub.cli("send", chat, "two", "--timeout", "0.5", "--prompt-id", "p2", check=False)
    assert late.returncode == 3
    assert "p1" in interrupted.err
    assert "p2" in late.stderr
    release()
    eventually(lambda: hub.heard(chat)[1:] == ["one", "two"])


def test_attachments_and_broken_text_reach_the_hub(hub, chat):
    (hub.work / "a b.txt").write_text("notes")
    (hub.work / "pic.png").write_bytes(b"\x89PNG")
    attach = ["--attach", "a b.txt", "--attach", "pic.png"]
    hub.cli("send", chat, "caf\udce9", "--prompt-id", "p", *attach)
    text, notes, image = hub.call("_acpmux/message", sessionId=chat, promptId="p")["prompt"]
    assert text["text"] == "caf\ufffd"
    assert notes["resource"] == {"uri": f"file://{hub.work}/a%20b.txt", "text": "notes"}
    assert (image["mimeType"], image["data"]) == ("image/png", "iVBORw==")
    missing = hub.cli("send", chat, "x", "--attach", "gone", check=False)
    assert "cannot read gone" in missing.stderr


def test_wait_returns_for_the_first_chat_or_for_all(hub, spawn):
    hub.new("a")
    hub.new("b")
    release = hub.busy("a")
    assert hub.cli("wait", "a", "b").stdout == "b idle\n"
    assert hub.cli("wait", "a", "b", "--all", "--timeout", "0", check=False).returncode == 3
    waiting = spawn(hub, "wait", "a", "b", "--all")
    release()
    assert (waiting.finish(), waiting.out) == (0, "a idle\nb idle\n")


def test_send_says_how_to_answer_a_permission_request(hub, chat, spawn):
    send = spawn(hub, "send", chat, "demo:run echo ran").until("session deny")
    assert "echo ran" in hub.cli("pending").stdout
    assert '"command": "echo ran"' in hub.cli("session", "info", chat).stdout
    assert "waiting!" in hub.cli("ls").stdout
    allow = next(line for line in send.err.splitlines() if "session allow" in line)
    assert hub.cli(*allow.split("acpmuxctl")[1].split()).stdout == "Allowed: echo ran\n"
    assert (send.finish(), send.out) == (0, "ran\nexit 0\n")
    assert hub.cli("pending").stdout == ""


def test_an_agent_makes_a_child_chat_and_may_not_use_other_hosts(hub):
    parent = hub.new("a", policy="approve-all")
    # An empty PATH leaves no ssh to find, should the refusal be missing.
    script = 'acpmuxctl new -n kid; PATH= "$(command -v acpmuxctl)" -H far ls'
    reply = hub.cli("send", "a", f"demo:run {script}").stdout
    assert hub.info("kid")["parent"] == parent
    assert "an agent may not use -H" in reply
