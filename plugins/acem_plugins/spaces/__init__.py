"""Built-in activation spaces."""
