"""The places between a commit and its effects, and a patch that makes the hub die at one."""

# Each function, and the most calls of it to let pass first.
_FUNCTIONS = {
    "store.database:Database.commit": 40,
    "hub.audience:Audience.on_stored": 40,
    "server.connection:Connection.write": 40,
    "process.spools:AgentSpools.write": 12,
    "process.spools:AgentSpools._ring": 12,
    "process.spools:punch_hole": 0,
    "process.supervisor:write_spec": 2,
    "process.supervisor:Supervisor.stop": 1,
    "process.{launcher}_launcher:{Launcher}Launcher.start": 2,
    "store.jobs:JobTable.clear_spec": 4,
    "store.jobs:JobTable.remove": 2,
    "hub.notices:Notices.mark": 2,
    "hub.trash:_delete": 0,
}
BOUNDARIES = [(side, function) for function in _FUNCTIONS for side in ("before", "after")]

_PATCH = """
import inspect, itertools, pkgutil
def trap(owner, name, side, spared):
    real, calls = getattr(owner, name), itertools.count()
    def reach(here):
        if here == side and next(calls) == spared:
            die()
    def trapped(*args, **kwargs):
        reach("before")
        result = real(*args, **kwargs)
        reach("after")
        return result
    async def trapped_async(*args, **kwargs):
        reach("before")
        await real(*args, **kwargs)
        reach("after")
    setattr(owner, name, trapped_async if inspect.iscoroutinefunction(real) else trapped)
trap(pkgutil.resolve_name({owner!r}), {name!r}, {side!r}, {spared})
"""


def dying_at(boundary, launcher, dice):
    side, function = boundary
    module, _, path = function.format(launcher=launcher, Launcher=launcher.title()).partition(":")
    owner, _, name = path.rpartition(".")
    spared = dice.randint(0, _FUNCTIONS[function])
    return _PATCH.format(owner=f"acpmuxd.{module}:{owner}", name=name, side=side, spared=spared)
