"""Where committed steps are reported: the journal and `notify_command`."""
