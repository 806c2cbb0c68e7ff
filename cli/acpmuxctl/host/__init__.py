"""This host's systemd, as `install`, `uninstall` and `doctor` see it."""
