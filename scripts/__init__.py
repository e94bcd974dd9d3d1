"""Tools for working on scrubjay. They are not installed with it."""
