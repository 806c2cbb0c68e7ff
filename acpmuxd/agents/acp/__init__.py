"""The Agent Client Protocol, version 1. What a particular agent does differently is in `Quirks`."""
