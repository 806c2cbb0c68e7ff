"""The machinery under the services: steps, transactions, timers and subscriptions."""
