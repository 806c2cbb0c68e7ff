import json
from pathlib import Path

from acpmuxd.agents.translator import OWN_TOOLS
from acpmuxd.protocol.methods import METHODS
from acpmuxd.server import client  # noqa: F401  It imports every handler.
from acpmuxd.server.calls import HANDLERS
from acpmuxd.server.mcp.tools import TOOLS
from acpmuxd.server.schema import build_schema

DOCS = Path(__file__).parents[3] / "docs"


def test_the_schema_file_is_not_stale():
    assert json.loads((DOCS / "acpmux-schema.json").read_text()) == build_schema(), "make schema"


def test_every_method_has_a_handler_and_a_place_in_the_manual():
    assert HANDLERS.keys() == METHODS.keys()
    manual = (DOCS / "protocol.md").read_text()
    assert [name for name in METHODS if f"`{name}`" not in manual] == []


def test_the_tools_that_harnesses_pre_allow_are_the_ones_we_serve():
    assert TOOLS.keys() == OWN_TOOLS
