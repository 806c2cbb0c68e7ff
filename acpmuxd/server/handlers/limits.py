"""Pause, resume, budgets and usage."""

from acpmuxd.common.types import Json
from acpmuxd.protocol import requests
from acpmuxd.server.calls import Call, handles


@handles("_acpmux/pause")
async def pause(call: Call, params: requests.Pause) -> Json:
    return await call.services.limits.pause(params.session_ids, params.now)


@handles("_acpmux/resume")
async def resume(call: Call, params: requests.Resume) -> Json:
    return await call.services.limits.resume(params.session_ids)


@handles("_acpmux/set_budget")
async def set_budget(call: Call, params: requests.SetBudget) -> Json:
    return await call.services.limits.set_budget(call.ref, params.budget)


@handles("_acpmux/usage")
async def usage(call: Call, params: requests.GetUsage) -> Json:
    return call.services.limits.usage(call.target, params.since, params.by)
