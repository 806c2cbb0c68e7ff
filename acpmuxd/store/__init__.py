"""The SQLite database: chats, records, prompts, tasks and jobs."""
