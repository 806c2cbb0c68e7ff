"""One function for each method in the table. The caller's right is checked before it runs."""
