"""How Claude Code's tool calls reach the chat's policy, and how the answers go back."""
