"""Who may do what: callers' rights, policies, permission requests and redaction."""
