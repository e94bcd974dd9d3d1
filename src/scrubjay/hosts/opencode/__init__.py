"""opencode: a plugin."""
