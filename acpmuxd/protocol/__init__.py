"""What goes over the socket: models, and the one method table."""
