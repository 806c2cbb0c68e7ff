"""Functions that tests run inside the hub, named `<module>.<function>`, with JSON arguments.

A failpoint changes the hub: `hub.start(name, ...)` arms it first, and `hub.arm(name, ...)` later.
A probe is given the hub, and `hub.probe(name, ...)` returns its result.

A module is imported only once a test names it, and `unittest.mock` not at all, since whatever is
imported here would hide a late import of the hub's own.
"""

import importlib

FAILPOINTS, PROBES = {}, {}


def failpoint(function):
    FAILPOINTS[_name_of(function)] = function
    return function


def probe(function):
    PROBES[_name_of(function)] = function
    return function


def _name_of(function):
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def find(registry, name):
    importlib.import_module(f"{__name__}.{name.partition('.')[0]}")
    return registry[name]


def replace(owner, attribute, value):
    """Sets an attribute that must exist already, and returns its former value."""
    former = getattr(owner, attribute)
    setattr(owner, attribute, value)
    return former
