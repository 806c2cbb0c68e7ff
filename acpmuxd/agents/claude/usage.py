"""Converts Claude Code's token counts and running totals to exact deltas.

Tokens are reported as each model call ends. The totals in a `result` add the cost, and what no
frame showed: side calls, compaction, and part of the subagents' calls.
"""

from dataclasses import replace

from acpmuxd.agents.claude.connection import ClaudeConnection
from acpmuxd.agents.claude.frames import CallUsage, Message, ModelUsage, Response, Result
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import ContextMeasured, UsageReported
from acpmuxd.core.limits.counters import Usage

_FIGURES = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd")
_MAX_MODELS = 100
_MAX_SUBAGENT_CALLS = 32


def _beyond(usage: Usage, other: Usage) -> Usage:
    """Returns how far each figure of `usage` exceeds that of `other`."""
    return Usage(
        **{
            name: max(0, figure - (getattr(other, name) or 0))
            for name in _FIGURES
            if (figure := getattr(usage, name)) is not None
        }
    )


def _name(model: str) -> str:
    """Returns a model's name as the API gives it, without the mark of the large context window."""
    return model.removesuffix("[1m]")[:200]


def _by_model(models: dict[str, ModelUsage]) -> dict[str, Usage]:
    totals: dict[str, Usage] = {}
    for model, given in list(models.items())[:_MAX_MODELS]:
        usage = Usage(**{name: getattr(given, name) for name in _FIGURES})
        totals[_name(model)] = totals.get(_name(model), Usage()) + usage
    return totals


def ask_for_restored_totals(claude: ClaudeConnection) -> None:
    """Finds where the totals begin: a resumed process restores those of the last clean exit."""
    if claude.setup.context_id:
        claude.request("get_usage", {"skip_behaviors": True}, "usage")
    else:
        claude.state.usage.totals = {}


def on_restored_totals(claude: ClaudeConnection, call: Json, response: Response) -> None:
    models = response.answer.session.models
    if claude.state.usage.totals is None and models is not None:
        claude.state.usage.totals = _by_model(models)


def on_cleared(claude: ClaudeConnection) -> None:
    claude.state.usage.totals, claude.state.usage.ahead = {}, {}
    claude.events.append(ContextMeasured(0, None))


def on_call_started(claude: ClaudeConnection, message: Message) -> None:
    meter = claude.state.usage
    meter.model, meter.call = _name(message.model), Usage(**message.usage.model_dump())


def on_call_ended(claude: ClaudeConnection, final: CallUsage) -> None:
    meter = claude.state.usage
    if meter.call is not None:
        usage, meter.call = replace(meter.call, **final.model_dump(exclude_none=True)), None
        meter.was_answered = True
        _report_ahead(claude, meter.model, usage)
        claude.events.append(ContextMeasured(usage.tokens, None))


def on_subagent_message(claude: ClaudeConnection, message: Message) -> None:
    """Reports a call's input, which each of its blocks repeats. Its output is not counted yet."""
    meter = claude.state.usage
    if message.id not in meter.subagent_calls:
        meter.subagent_calls = [*meter.subagent_calls[1 - _MAX_SUBAGENT_CALLS :], message.id]
        usage = Usage(**message.usage.model_dump(exclude={"output_tokens"}))
        _report_ahead(claude, _name(message.model), usage)


def _report_ahead(claude: ClaudeConnection, model: str, usage: Usage) -> None:
    ahead = claude.state.usage.ahead
    if usage.tokens:
        ahead[model] = ahead.get(model, Usage()) + usage
        claude.events.append(UsageReported(usage, model or None))


def on_result(claude: ClaudeConnection, result: Result) -> None:
    meter, totals = claude.state.usage, _by_model(result.models)
    was_answered, meter.was_answered = meter.was_answered, False
    for model, given in result.models.items():
        if _name(model) == meter.model and given.context_window:
            claude.events.append(ContextMeasured(None, given.context_window))
    if meter.totals is None:
        if totals:
            meter.totals, meter.ahead = totals, {}
        return
    # A gateway may answer under another name than the one that was asked for.
    renamed = [model for model in meter.ahead if model not in totals]
    for model, total in totals.items():
        before = meter.totals.get(model, Usage())
        if result.is_error and not was_answered:
            # Output would pass for the end of an outage, so it waits for the next result.
            total = replace(total, output_tokens=before.output_tokens)
        meter.totals[model], new = total, _beyond(total, before)
        for name in (model, *renamed):
            ahead = meter.ahead.pop(name, Usage())
            if (left := _beyond(ahead, new)).tokens:
                meter.ahead[name] = left
            new = _beyond(new, ahead)
        if new.tokens or new.cost_usd:
            claude.events.append(UsageReported(new, model))
