"""Usage: adding the agent's figures to its turn, its chat, the budgets and the ledger."""

from acpmuxd.common.types import BudgetUnit, Json
from acpmuxd.core.agent.events import ContextMeasured, UsageReported
from acpmuxd.core.agent.turn_state import Meter
from acpmuxd.core.limits import budgets, outages
from acpmuxd.core.limits.amounts import measure
from acpmuxd.core.limits.counters import Usage
from acpmuxd.core.step import Step

REPORTED_UNITS: tuple[BudgetUnit, ...] = ("usd", "tok")


def note_report(step: Step, report: UsageReported) -> None:
    """Counts a report, also one that comes between turns, as a subagent's may."""
    chat = step.chat
    if own := chat.background_turn or chat.turn:
        own.meter.usage += report.usage
        own.meter.model = own.meter.model or report.model
    _enter(step, report.model, report.usage)
    budgets.charge(step, report.usage)
    budgets.announce(step, REPORTED_UNITS)
    if report.usage.output_tokens and chat.turn:
        outages.note_answer(step)


def note_context(step: Step, measured: ContextMeasured) -> None:
    chat = step.chat
    chat.context_used = chat.context_used if measured.used is None else measured.used
    chat.context_size = measured.size or chat.context_size


def begin_turn(step: Step) -> None:
    budgets.charge(step, Usage(turns=1))


def end_turn(step: Step, meter: Meter, is_complete: bool, counts: bool = True) -> Json:
    """Counts a turn that has ended, and returns its usage for its record.

    `counts` is False for a try that an outage ended before the model had answered.
    """
    turn = Usage(turns=int(counts), incomplete_turns=int(counts and not is_complete))
    if counts:
        _enter(step, meter.model, turn)
        budgets.announce(step)
    else:
        budgets.charge(step, Usage(turns=-1))
    return (meter.usage + turn).to_json()


def unreported_units(usage: Usage) -> list[BudgetUnit]:
    """Returns the units for which a chat with these totals has never had a figure."""
    return [unit for unit in REPORTED_UNITS if measure(usage, unit) is None]


def _enter(step: Step, model: str | None, usage: Usage) -> None:
    step.chat.usage += usage
    name = model or step.chat.model or ""
    step.usage[name] = step.usage[name] + usage if name in step.usage else usage
