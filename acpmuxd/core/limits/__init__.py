"""The brakes: admission, outages, loops, usage, budgets, stalls and pause."""
