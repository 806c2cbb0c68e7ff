"""The ACP and MCP servers on stdin and stdout, which relay to the hub and hide its restarts."""
