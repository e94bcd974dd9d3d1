"""Reading memory, always through a view."""
