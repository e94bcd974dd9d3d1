"""Codex: command hooks."""
