"""Converts an ACP agent's tokens, cost and context size to the hub's events."""

from acpmuxd.agents.acp.connection import AcpConnection
from acpmuxd.agents.acp.frames import PromptResult, TokenCounts, UsageUpdate
from acpmuxd.core.agent.events import ContextCostChanged, ContextMeasured, UsageReported
from acpmuxd.core.limits.counters import Usage


def on_update(agent: AcpConnection, update: UsageUpdate) -> None:
    agent.events.append(ContextMeasured(update.used, update.size or None))
    state, total = agent.state, update.cost.amount
    if total is None or update.cost.currency != "USD" or total == state.cost_usd:
        return
    # A total that has fallen was started again, as when the context is cleared.
    cost = total - state.cost_usd if total > state.cost_usd else total
    state.cost_usd = total
    agent.events += [ContextCostChanged(total), _reported(agent, Usage(cost_usd=cost))]


def on_prompt_answered(agent: AcpConnection, result: PromptResult) -> None:
    if (usage := _without_overlap(result.usage)).tokens:
        agent.events.append(_reported(agent, usage))


def _reported(agent: AcpConnection, usage: Usage) -> UsageReported:
    return UsageReported(usage, agent.state.model or None)


def _without_overlap(counts: TokenCounts) -> Usage:
    """Returns the counts with each token in one field.

    In ACP the input includes the cached tokens, and the output the thoughts. Several agents count
    those apart, which their total shows.
    """
    fresh, output = counts.input_tokens, counts.output_tokens
    if fresh is None and output is None:
        return Usage(input_tokens=counts.total_tokens)
    read, written = counts.cached_read_tokens, counts.cached_write_tokens
    cached = (read or 0) + (written or 0)
    beyond = (counts.total_tokens or 0) - (fresh or 0) - (output or 0)
    if beyond >= cached:
        beyond -= cached
    elif fresh is not None and fresh >= cached:
        fresh -= cached
    if counts.thought_tokens and beyond >= counts.thought_tokens:
        output = (output or 0) + counts.thought_tokens
    return Usage(fresh, output, read, written)
