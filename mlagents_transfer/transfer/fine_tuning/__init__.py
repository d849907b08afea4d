"""How a skilled agent goes on learning without losing its skill."""
