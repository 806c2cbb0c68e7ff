"""Running agents and tasks so that they outlive the hub."""
