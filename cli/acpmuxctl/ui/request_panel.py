"""The oldest permission request or question of the chat on screen, answered in place.

It never takes the keyboard by itself, so that no word being typed can approve anything.
"""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.widgets import Input, OptionList, Static

from acpmuxctl.transcript import call_details
from acpmuxctl.transcript.rows import MUTED, Span
from acpmuxctl.ui.base_widgets import KeepsKeyOrder
from acpmuxctl.wire import Json
from acpmuxd.common.text import one_line, printable


def _details(request: Json) -> list[Span]:
    call = request["toolCall"]
    said = [*call_details.arguments(call), *((text, "") for text in call_details.output(call))]
    if not said and "title" not in call:
        said = [("The call is too long for here: open its row in the transcript.", MUTED)]
    repeated = f"command: {request['title']}"
    # A long title is cut short, and its command follows whole.
    return [(request["title"], "bold"), *(span for span in said if span[0] != repeated)]


class _AnswerInput(KeepsKeyOrder, Input):
    pass


class RequestPanel(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", priority=True),
        Binding("up", "move(-1)", priority=True),
    ]

    class Answered(Message):
        def __init__(self, request_id: str, answer: Json) -> None:
            super().__init__()
            self.request_id, self.answer = request_id, answer

    def __init__(self) -> None:
        super().__init__(id="request")
        self.request: Json | None = None
        self.details = VerticalScroll(can_focus=False)
        self.choices = OptionList(compact=True)
        self._text = Static()
        self._answer_input = _AnswerInput(placeholder="or type your own answer", compact=True)
        self._answers: dict[str, str] = {}
        self._ticked: set[int] = set()
        self.display = False
        self.border_subtitle = "ctrl+r to respond"

    def compose(self) -> ComposeResult:
        with self.details:
            yield self._text
        yield self.choices
        yield self._answer_input

    def show(self, requests: list[Json]) -> bool:
        """Returns whether the request on screen is now another one."""
        request = requests[0] if requests else None
        if request:
            kind = "Question" if request["questions"] else "Permission request"
            title = f"{kind}, 1 of {len(requests)}" if len(requests) > 1 else kind
            if title != self.border_title:
                self.border_title = title
        if request == self.request:
            return False
        self.request, self._answers = request, {}
        self.display = request is not None
        if request:
            self._ask()
        return True

    def focus_choices(self) -> None:
        self.choices.focus()

    def _question(self) -> Json | None:
        assert self.request
        questions: list[Json] = self.request["questions"]
        return next((q for q in questions if q["question"] not in self._answers), None)

    def _ask(self) -> None:
        assert self.request
        question = self._question()
        spans = [(question["question"], "bold")] if question else _details(self.request)
        self._text.update(Text("\n").join(Text(printable(text), style) for text, style in spans))
        self.details.scroll_home(animate=False)
        self._answer_input.value, self._answer_input.display = "", question is not None
        self._ticked = set()
        self._list_choices(highlighted=0)

    def _list_choices(self, highlighted: int) -> None:
        assert self.request
        if question := self._question():
            labels = [(o["label"], o["description"]) for o in question["options"]]
            if question["multiSelect"]:
                boxes = ["[x]" if n in self._ticked else "[ ]" for n in range(len(labels))]
                labels = [(f"{box} {a}", b) for box, (a, b) in zip(boxes, labels, strict=True)]
                labels.append(("Done", ""))
            labels.append(("Skip", "give no answer"))
        else:
            labels = [(option["name"], "") for option in self.request["options"]]
        self.choices.set_options(
            Text.assemble(f"{number} {one_line(label, 1000)}  ", (one_line(about, 300), MUTED))
            for number, (label, about) in enumerate(labels, 1)
        )
        self.choices.highlighted = highlighted

    def _choose(self, index: int) -> None:
        if self.request is None:
            return
        if (question := self._question()) is None:
            self._respond(optionId=self.request["options"][index]["optionId"])
            return
        labels = [option["label"] for option in question["options"]]
        if index == self.choices.option_count - 1:
            self._respond(decision="deny")
        elif not question["multiSelect"]:
            self._answer(question, labels[index])
        elif index < len(labels):
            self._ticked ^= {index}
            self._list_choices(index)
        elif self._ticked:
            self._answer(question, ", ".join(labels[n] for n in sorted(self._ticked)))

    def _answer(self, question: Json, text: str) -> None:
        answers = self._answers | {question["question"]: text}
        assert self.request
        if all(asked["question"] in answers for asked in self.request["questions"]):
            self._respond(decision="allow", answers=answers)
        else:
            self._answers = answers
            self._ask()
            self.focus_choices()

    def _respond(self, **answer: object) -> None:
        assert self.request
        self.post_message(self.Answered(self.request["requestId"], answer))

    def action_move(self, by: int) -> None:
        index = (self.choices.highlighted or 0) + by
        if self._answer_input.has_focus:
            self.focus_choices()
        elif index == self.choices.option_count and self._answer_input.display:
            self._answer_input.focus()
        else:
            self.choices.highlighted = index

    def on_key(self, event: events.Key) -> None:
        if event.key in list("123456789") and int(event.key) <= self.choices.option_count:
            self._choose(int(event.key) - 1)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option in self.choices.options:  # Not if another request has taken its place.
            self._choose(event.option_index)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.request and (question := self._question()) and event.value.strip():
            self._answer(question, event.value)
