"""A headless stand-in for a Unity player, and its games. Imports no torch."""
