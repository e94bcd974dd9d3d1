"""Pi: an extension."""
