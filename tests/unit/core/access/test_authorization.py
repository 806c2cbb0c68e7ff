"""Every right, by every kind of caller, as "Who may do what" in docs/permissions.md gives them."""

import pytest

from acpmuxd.core.access import authorization
from acpmuxd.core.access.authorization import Caller, Right
from acpmuxd.core.chat import ChatRef
from acpmuxd.core.queue.order import Queue
from acpmuxd.protocol.methods import METHODS
from tests.unit.core.builders import PERSON, agent_of, make_prompt, refused

AGENT, UNPROVEN = agent_of("own"), Caller("unproven")
PEER, WEB = Caller("person", origin="peer"), Caller("person", origin="web")
TARGETS = {
    "own": ChatRef(1, "own", "own", "parent"),
    "child": ChatRef(2, "child", "child", "own"),
    "grandchild": ChatRef(3, "grandchild", "grandchild", "child"),
    "parent": ChatRef(4, "parent", "parent", None),
    "sibling": ChatRef(5, "sibling", "sibling", "parent"),
    "no chat": None,
}
ANY = set(TARGETS)
AGENT_MAY = {
    Right.GREET: ANY,
    Right.LIST: ANY,
    Right.READ: ANY,
    Right.PROMPT: ANY,
    Right.CREATE: ANY,
    Right.ASK: ANY,
    Right.TASKS: {"own"},
    Right.INBOX: {"own"},
    Right.DRAIN: {"own"},
    Right.CHILD: {"child"},
    Right.CANCEL: {"child"},
    Right.POLICY: {"own", "child"},
    Right.DECIDE: set(),
    Right.LIMIT: set(),
    Right.ADMINISTER: set(),
}
RELAY_MAY = {Right.GREET, Right.LIST, Right.READ, Right.PROMPT, Right.CANCEL}
ORIGIN_MAY = {
    "local": set(Right),
    "web": RELAY_MAY,
    "localApp": RELAY_MAY,
    "peer": {Right.GREET, Right.LIST, Right.PROMPT},
}


def allowed_targets(caller, right):
    return {name for name, ref in TARGETS.items() if authorization.is_allowed(caller, right, ref)}


@pytest.mark.parametrize("origin", ORIGIN_MAY)
@pytest.mark.parametrize("right", Right, ids=lambda right: right.name)
def test_a_caller_has_a_right_only_if_both_its_kind_and_its_origin_give_it(right, origin):
    by_origin = ANY if right in ORIGIN_MAY[origin] else set()
    assert allowed_targets(Caller("person", None, origin), right) == by_origin
    assert allowed_targets(Caller("agent", "own", origin), right) == by_origin & AGENT_MAY[right]
    unproven_may = ANY if right is Right.GREET else set()
    assert allowed_targets(Caller("unproven", None, origin), right) == unproven_may


@pytest.mark.parametrize(
    ("methods", "targets"),
    [
        ("session/list _acpmux/sessions _acpmux/last _acpmux/events session/prompt", ANY),
        ("_acpmux/bg/start _acpmux/bg/stop _acpmux/inbox_digest", {"own"}),
        ("_acpmux/queue_edit _acpmux/queue_remove", {"own"}),
        ("_acpmux/start session/cancel session/close session/delete _acpmux/kill", {"child"}),
        ("_acpmux/set_policy session/set_mode session/set_config_option", {"own", "child"}),
        ("_acpmux/permission_respond _acpmux/set_trust _acpmux/set_turn_cap", set()),
        ("_acpmux/pause _acpmux/resume _acpmux/set_budget", set()),
        ("_acpmux/rename _acpmux/reload _acpmux/shutdown _acpmux/backup", set()),
    ],
)
def test_each_method_needs_the_right_that_the_manual_implies(methods, targets):
    for method in methods.split():
        assert allowed_targets(AGENT, METHODS[method].right) == targets, method


@pytest.mark.parametrize(
    ("caller", "right", "reason"),
    [
        (PEER, Right.READ, "caller.origin_refused"),
        (WEB, Right.DECIDE, "caller.origin_refused"),
        (UNPROVEN, Right.LIST, "caller.not_proven"),
        (AGENT, Right.DECIDE, "permission.person_required"),
        (AGENT, Right.POLICY, "permission.person_required"),
        (AGENT, Right.ADMINISTER, "caller.not_allowed"),
        (AGENT, Right.TASKS, "caller.not_allowed"),
        (AGENT, Right.CANCEL, "caller.not_allowed"),
        (WEB, Right.DRAIN, "inbox_digest.origin_refused"),
        (UNPROVEN, Right.DRAIN, "inbox_digest.caller_not_proven"),
        (AGENT, Right.DRAIN, "inbox_digest.other_agent"),
    ],
)
def test_a_refusal_has_its_stable_reason(caller, right, reason):
    with refused(reason):
        authorization.check_connection(caller, right)
        authorization.check_target(caller, right, TARGETS["sibling"])


def test_only_a_local_person_answers_requests_and_a_peer_reads_no_content():
    callers = [PERSON, WEB, PEER, AGENT]
    assert [caller.may_answer_requests for caller in callers] == [True, False, False, False]
    assert [caller.may_read_content for caller in callers] == [True, True, False, True]
    assert [caller.is_person for caller in callers] == [True, True, False, False]


def test_only_the_person_chooses_a_chats_environment():
    authorization.check_new_chat(PERSON, has_own_environment=True)
    authorization.check_new_chat(AGENT, has_own_environment=False)
    authorization.check_environment_change(PERSON)
    with refused("caller.not_allowed"):
        authorization.check_new_chat(AGENT, has_own_environment=True)
    with refused("permission.person_required"):
        authorization.check_environment_change(AGENT)


def test_an_agent_may_not_stop_a_chat_that_has_a_prompt_of_the_persons():
    message, prompt = make_prompt("m", "sibling"), make_prompt("p")
    authorization.check_stop(AGENT, Queue([message]))
    authorization.check_stop(PERSON, Queue([message, prompt]))
    with refused("permission.person_required"):
        authorization.check_stop(AGENT, Queue([message, prompt]))


@pytest.mark.parametrize(
    ("caller", "is_valid", "becomes"),
    [
        (PERSON, True, agent_of("child")),
        (PERSON, False, UNPROVEN),
        (UNPROVEN, True, agent_of("child")),
        (WEB, True, Caller("agent", "child", "web")),
        (AGENT, True, AGENT),
        (AGENT, False, AGENT),
    ],
)
def test_a_token_never_makes_a_caller_the_person_or_another_agent(caller, is_valid, becomes):
    assert authorization.with_token(caller, "child", is_valid) == becomes


def test_an_origin_is_set_once_and_a_peer_cannot_take_the_hubs_name():
    peer = authorization.with_origin(PERSON, "peer", "laptop")
    assert (peer.origin, peer.peer_name) == ("peer", "laptop")
    assert authorization.with_origin(PERSON, "peer", "ACPmux").peer_name == "peer"
    with refused("request.invalid_params"):
        authorization.with_origin(peer, "web", "laptop")
