"""What the commands print: messages, progress, tables and transcripts."""
