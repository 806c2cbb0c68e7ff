"""A wait for the imports that a hub makes just after its start."""

from acpmuxd.server.preload import LAZY_MODULES
from tests.support.hub import eventually


def preloaded(hub):
    eventually(lambda: {*LAZY_MODULES} <= {*hub.probe("python.loaded_modules")}, "the imports")
    return hub
