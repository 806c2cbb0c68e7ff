"""The tolerant base model for agents' frames."""

import pytest

from acpmuxd.agents.frames import Frame, ListOf, nested
from acpmuxd.common.types import Json


class Part(Frame):
    text: str = ""
    count: int = 0


class Message(Frame):
    name: str = ""
    done: bool = False
    raw: Json = {}
    part: Part = nested()
    meta: Part = nested("_meta")
    maybe: Part | None = None
    parts: ListOf[Part] = []
    words: ListOf[str] = []


@pytest.mark.parametrize("value", [None, 1, "text", [], {}, {"unknown": 1}])
def test_anything_reads_as_the_defaults(value):
    message = Message.parse(value)
    assert (message.name, message.part.text, message.maybe, message.parts) == ("", "", None, [])


@pytest.mark.parametrize("field", ["name", "done", "raw", "part", "_meta", "maybe", "parts"])
@pytest.mark.parametrize("wrong", [None, 1, 1.5])
def test_a_mistyped_field_takes_its_default_and_the_rest_is_kept(field, wrong):
    assert Message.parse({field: wrong, "words": ["a"]}) == Message.parse({"words": ["a"]})


def test_a_nested_object_keeps_its_good_fields():
    message = Message.parse({"part": {"text": "a", "count": "1"}, "_meta": {"count": 2}})
    assert (message.part.text, message.part.count, message.meta.count) == ("a", 0, 2)


def test_a_list_drops_only_its_mistyped_items():
    message = Message.parse({"parts": [1, {"text": "a"}, None, {"text": 2}], "words": [1, "b"]})
    assert ([part.text for part in message.parts], message.words) == (["a", ""], ["b"])


def test_a_model_is_built_on_first_use():
    class Late(Frame):
        part: Part = nested()

    assert not Late.__pydantic_complete__
    Late.parse({})
    assert Late.__pydantic_complete__
