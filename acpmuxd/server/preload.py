"""Imports at start-up what would otherwise be imported on first use.

An upgrade replaces the files under a running hub, and a module of the new version need not work
with those of the old one that are already loaded.
"""

from contextlib import suppress
from importlib import import_module

LAZY_MODULES = (
    "difflib",
    "encodings.utf_8_sig",
    "tomllib",
    # pydantic imports these as it builds a model, which it does on that model's first use.
    "pydantic._internal._dataclasses",
    "pydantic._internal._serializers",
    "pydantic._internal._validators",
    "pydantic.dataclasses",
    "pydantic.plugin._loader",
    "pydantic.root_model",
    "pydantic.type_adapter",
)


def import_lazy_modules() -> None:
    for name in LAZY_MODULES:
        # A later pydantic may have renamed a private module, and then does not need it either.
        with suppress(ModuleNotFoundError):
            import_module(name)
