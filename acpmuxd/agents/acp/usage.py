"""Converts an ACP agent's tokens, cost and context size to the hub's events."""

from acpmuxd.agents.acp.connection import AcpConnection
from acpmuxd.agents.acp.frames import PromptResult, Session, TokenCounts, UsageUpdate
from acpmuxd.agents.acp.state import AcpTurn, SessionCalls
from acpmuxd.common.types import Json
from acpmuxd.core.agent.events import ContextCostChanged, ContextMeasured, UsageReported
from acpmuxd.core.limits.counters import Usage

_MODEL_OUTPUT = ("agent_message_chunk", "agent_thought_chunk", "tool_call")
_MAX_SESSIONS = 64


def on_update(agent: AcpConnection, update: UsageUpdate) -> None:
    agent.events.append(ContextMeasured(update.used, update.size or None))
    state, total = agent.state, update.cost.amount
    if total is None or update.cost.currency != "USD" or total == state.cost_usd:
        return
    # A total that has fallen was started again, as when the context is cleared.
    cost = total - state.cost_usd if total > state.cost_usd else total
    state.cost_usd = total
    agent.events += [ContextCostChanged(total), _reported(agent, "", Usage(cost_usd=cost))]


def follow_calls(agent: AcpConnection, session: str, kind: str, update: Json) -> None:
    """Counts the model calls that no prompt's answer may cover, such as a subagent's.

    Only their sum is known. It counts as input, which is nearly all of it.
    """
    state = agent.state
    calls = state.model_calls[session] = state.model_calls.pop(session, SessionCalls())
    if len(state.model_calls) > _MAX_SESSIONS:
        del state.model_calls[next(iter(state.model_calls))]
    if kind in _MODEL_OUTPUT:
        calls.has_output |= kind != "agent_message_chunk" or "messageId" in update
    elif kind == "config_option_update" and session != state.session_id:
        options = Session.parse(update).config_options
        calls.model = next((o.current_value[:200] for o in options if o.category == "model"), "")
    elif kind == "usage_update" and (tokens := UsageUpdate.parse(update).used):
        # After a call that failed, an agent may repeat its figure for the call before.
        is_new = calls.has_output or calls.last_tokens not in (None, tokens)
        calls.last_tokens, calls.has_output = tokens, False
        if is_new and session == state.session_id and state.turn:
            state.turn.call_tokens += tokens
        elif is_new:
            agent.events.append(_reported(agent, calls.model, Usage(input_tokens=tokens)))


def on_prompt_answered(agent: AcpConnection, turn: AcpTurn, result: PromptResult) -> None:
    given = [(model, _without_overlap(each)) for model, each in agent.quirks.turn_tokens(result)]
    if not any(usage.tokens for _, usage in given):
        given = [("", Usage(input_tokens=turn.call_tokens))]
    agent.events += [_reported(agent, model, usage) for model, usage in given if usage.tokens]


def _reported(agent: AcpConnection, model: str, usage: Usage) -> UsageReported:
    return UsageReported(usage, model[:200] or agent.state.model or None)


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
