"""The thin side: it finds or starts the daemon and talks to it. It imports no model and almost nothing else."""
