"""The models of Claude Code's frames."""

import subprocess
import sys

from acpmuxd.agents.claude.frames import MessageFrame

COUNT_BUILT = """
import acpmuxd.agents.claude.translator
from acpmuxd.agents.frames import Frame
print(sum(model.__pydantic_complete__ for model in Frame.__subclasses__()))
"""


def test_no_model_is_built_on_import():
    assert subprocess.check_output([sys.executable, "-c", COUNT_BUILT], text=True) == "0\n"


def test_a_mistyped_part_of_a_tool_result_loses_nothing_else():
    block = {"tool_use_id": "t", "is_error": 1, "content": [7, {"type": [], "text": "kept"}]}
    frame = MessageFrame.parse({"message": {"content": [None, block]}, "tool_use_result": "text"})
    [read] = frame.message.content
    assert (read.tool_use_id, read.is_error) == ("t", True)
    assert [part.text for part in read.content] == ["kept"]
