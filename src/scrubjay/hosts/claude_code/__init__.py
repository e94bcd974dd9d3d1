"""Claude Code: command hooks, and a mod that lends its model."""
