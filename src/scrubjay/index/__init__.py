"""What makes a space searchable. All of it can be rebuilt from the store."""
