"""Permission requests and questions, answered in place."""

import json

from tests.support.mock_model import MockModel
from tests.support.real_agents import harness_config
from tests.ui.driver import attached


async def test_a_request_is_answered_only_by_someone_who_turns_to_it(hub):
    async with attached(hub, "a") as screen:
        hub.wire.post("a", "demo:run echo $((6 * 7))\ndemo:run touch never")
        await screen.sees("Permission request", "echo $((6 * 7))", "ctrl+r", pane="request")
        await screen.press("1", "2")
        assert screen.app.composer.text == "12"
        await screen.press("ctrl+r", "1")
        await screen.sees("touch never", pane="request")
        await screen.press("1", "ctrl+r", "down", "down", "enter")
        await screen.sees("42", "✗ touch never  denied by you", pane="transcript")
        hub.until("a", "turn_result")  # The screen shows a denial before the agent has read it.
        answers = [entry["text"] for entry in hub.agent_log("a", "permission")]
        assert answers == ["allow_once", "reject_once"]


async def test_a_request_that_is_answered_elsewhere_goes_away(hub):
    hub.wire.post("a", "demo:ask edit Change it")
    async with attached(hub, "a") as screen:
        await screen.sees("Permission request", "waiting for you")
        hub.call("_acpmux/permission_respond", sessionId="a", decision="allow")
        await screen.sees("✓ Change it")
        await screen.loses("Permission request")


async def test_all_of_a_long_command_can_be_read_before_it_is_allowed(hub):
    hub.wire.post("a", f"demo:run true {'padding ' * 300}; the-real-thing")
    async with attached(hub, "a") as screen:
        await screen.sees("1 Allow", "3 Deny", pane="request")
        await screen.press("ctrl+r")
        screen.keys(*["pagedown"] * 25)
        await screen.sees("the-real-thing", pane="request")


async def test_claude_codes_questions_take_a_choice_several_choices_or_own_words(hub):
    def question(text, *labels, many=False):
        options = [{"label": label, "description": f"about {label}"} for label in labels]
        return {"question": text, "header": "H", "multiSelect": many, "options": options}

    questions = [
        question("Colour?", "Red", "Teal"),
        question("Sizes?", "S", "M", "XL", many=True),
        question("Name?", "Foo", "Bar"),
    ]
    with MockModel() as model:
        hub.configure(harness_config("claude", hub.root / "home", model.url))
        hub.new("c", harness="claude")
        arguments = json.dumps({"questions": questions})
        hub.wire.post("c", f"mock:tool AskUserQuestion {arguments}\nmock:say Thanks.")
        async with attached(hub, "c") as screen:
            await screen.sees("Question", "Colour?", "2 Teal  about Teal", pane="request")
            await screen.press("ctrl+r", "2", "1", "3")
            await screen.sees("[x] S", "[ ] M", "[x] XL", pane="request")
            await screen.press("4", "down", "down", "down", *"R2", "enter")
            await screen.sees("idle", pane="heading")
        for answer in ('"Colour?"="Teal"', '"Sizes?"="S, XL"', '"Name?"="R2"'):
            assert answer in model.last_input().replace("\\", "")
