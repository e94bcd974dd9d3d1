"""Learning in the background: jobs, the one tool loop, and the two sources of a model."""
