"""Hermes: a memory provider."""
