"""Exact evidence for questions about what an agent did: events, anchors, and the steps that they lead to."""
