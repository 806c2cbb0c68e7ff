"""This host: its systemd and unit files, starting its hub, and the checks of `doctor`."""
