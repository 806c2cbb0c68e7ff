"""One translator per dialect, and the demo agent."""
