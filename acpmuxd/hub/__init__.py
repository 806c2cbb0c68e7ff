"""The running hub: services for the server, over an engine that stores and acts on each step."""
