"""Each operation, declared once, and the home that runs them."""
