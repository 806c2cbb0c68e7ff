"""A lead and its workers: replies, rest, news of trouble, and the briefing."""
