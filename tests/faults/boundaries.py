"""The places between a commit and its effects, at which the crash test kills the hub."""

# Each point of failpoints/crashes.py, and the most calls of it to let pass first.
_MOST_SPARED = {
    "commit": 40,
    "publish": 40,
    "write to client": 40,
    "write to agent": 12,
    "wake runner": 12,
    "punch hole": 0,
    "write spec": 2,
    "stop job": 1,
    "{launcher} launch": 2,
    "clear spec": 4,
    "remove job": 2,
    "mark notice": 2,
    "delete folder": 0,
}
BOUNDARIES = [(side, point) for point in _MOST_SPARED for side in ("before", "after")]


def start_dying_at(hub, boundary, dice):
    side, point = boundary
    spared = dice.randint(0, _MOST_SPARED[point])
    point = point.format(launcher=hub.launcher)
    hub.start("crashes.die_at", point=point, side=side, spared=spared, wait=False)
