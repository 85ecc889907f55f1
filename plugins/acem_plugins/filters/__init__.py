"""Built-in concept filters."""
