"""A chat as the person sees it: its summary, its records and what needs attention."""
