"""The RPC core and its redial policy, with no socket."""

import json

import pytest

from acpmuxctl.failure import Failure
from acpmuxctl.rpc.core import RedialPolicy, RpcCore
from acpmuxd.common.wire import MAX_LINE_BYTES

GREETED = {"_meta": {"acpmux": {"version": "0.0.1", "warning": "the config is wrong"}}}


class Driver:
    def __init__(self):
        self.core, self.replies = RpcCore(RedialPolicy(None)), []

    def submit(self, method, once=False, **params):
        request = self.core.new_request(method, params, self.replies.append, once=once)
        self.core.submit(request)
        return request

    def written(self):
        return [json.loads(line) for line in self.core.take_outgoing().splitlines()]

    def connect(self):
        """Returns the methods that are written once the greeting is answered."""
        self.core.connected([self.core.greeting({})])
        [greeting] = self.written()
        assert self.core.match_reply({"id": greeting["id"], "result": GREETED})
        return [message["method"] for message in self.written()]

    def reasons(self):
        return [reply["error"]["data"]["reason"] for reply in self.replies]


@pytest.fixture
def driver():
    return Driver()


def test_requests_and_held_messages_wait_for_the_greeting_and_keep_their_order(driver):
    driver.submit("_acpmux/shutdown")
    driver.core.write({"method": "dropped"})
    driver.core.write({"method": "held"}, hold=True)
    driver.submit("_acpmux/status")
    assert driver.connect() == ["_acpmux/shutdown", "_acpmux/status", "held"]
    assert driver.core.redial.has_met_hub
    config, version = driver.core.hub_warnings()
    assert (config, "0.0.1, older than" in version) == ("the config is wrong", True)


def test_replies_find_their_requests_in_any_order_and_only_once(driver):
    driver.connect()
    first, second, abandoned = (driver.submit("_acpmux/status") for _ in range(3))
    driver.core.abandon(abandoned.id)
    ids = [second.id, abandoned.id, first.id, first.id, None]
    matched = [driver.core.match_reply({"id": each, "result": {}}) for each in ids]
    assert matched == [True, False, True, False, False]
    assert [reply["id"] for reply in driver.replies] == [second.id, first.id]
    assert not driver.core.has_unfinished_work


def test_a_lost_connection_repeats_only_what_is_safe(driver):
    driver.connect()
    driver.submit("_acpmux/info", once=True)
    driver.submit("_acpmux/inbox_digest")
    driver.submit("_acpmux/status")
    driver.core.disconnected()
    assert driver.reasons() == ["bridge.outcome_unknown"]
    assert driver.connect() == ["_acpmux/status"]
    assert driver.reasons() == ["bridge.outcome_unknown"] * 2


def test_a_handshake_that_raises_lets_no_request_through(driver):
    def refuse(error):
        raise Failure.from_error(error)

    driver.submit("_acpmux/status")
    driver.core.connected([driver.core.greeting({}, refuse)])
    [greeting] = driver.written()
    with pytest.raises(Failure, match="not you"):
        driver.core.match_reply({"id": greeting["id"], "error": {"message": "not you"}})
    assert (driver.written(), driver.core.is_ready) == ([], False)


def test_half_a_line_does_not_outlive_its_connection(driver):
    assert driver.core.split(b'Welcome\n{"id":1}\n{"id"') == [b'{"id":1}']
    driver.core.disconnected()
    assert driver.core.split(b'{"id":2}\n') == [b'{"id":2}']


def test_a_request_that_the_hub_could_not_read_is_not_sent(driver):
    driver.connect()
    driver.submit("_acpmux/status", padding="x" * MAX_LINE_BYTES)
    assert (driver.written(), driver.reasons()) == ([], ["limit.line_too_long"])


def test_giving_up_answers_every_open_request(driver):
    driver.submit("_acpmux/status")
    driver.core.write({"method": "held"}, hold=True)
    driver.core.fail_all(Failure("host.unreachable", "no route"))
    assert (driver.reasons(), driver.connect()) == (["host.unreachable"], [])


def test_a_host_is_tried_again_only_after_it_has_answered_and_only_for_a_while():
    redial = RedialPolicy("far", ssh_retry_secs=300)
    assert not redial.retry_after_loss(now=0)
    redial.hub_answered()
    assert [redial.retry_after_loss(now) for now in (1000, 1300, 1301)] == [True, True, False]


def test_a_local_hub_that_never_answers_is_given_up_and_a_stopped_one_is_waited_for():
    redial = RedialPolicy(None)
    assert [redial.retry_after_loss(now=0) for _ in range(10)] == [True] * 9 + [False]
    assert redial.retry_after_refusal(Failure("hub.not_running", ""), now=0)
    assert not redial.retry_after_refusal(Failure("hub.start_failed", ""), now=0)


def test_only_a_new_request_may_start_a_stopped_hub_and_only_once():
    redial = RedialPolicy(None)
    redial.hub_answered()
    assert redial.is_reconnect
    redial.allow_hub_start()
    assert not redial.is_reconnect
    redial.retry_after_loss(now=0)
    assert redial.is_reconnect
