"""SQLite: chats, records, prompts, tasks and processes."""
