"""Agents and tasks as processes: their launch, their input and output, and their end."""
