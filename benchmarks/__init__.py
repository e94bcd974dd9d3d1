"""Measures scrubjay through the interfaces that users call. See docs/benchmarks.md."""
