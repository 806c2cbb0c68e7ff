"""The MCP server that every agent gets. `acpmuxctl mcp` only carries its frames."""
