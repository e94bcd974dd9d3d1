"""Recall in coding conversations: which passages answer, which of their sentences, and whether to speak at all."""
