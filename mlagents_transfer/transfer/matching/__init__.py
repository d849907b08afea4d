"""Which old sensors and actions the new ones are."""
