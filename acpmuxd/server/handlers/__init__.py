"""One handler for each method. A handler calls a service, and shapes the result for the wire."""
