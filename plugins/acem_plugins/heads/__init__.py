"""Built-in bottleneck heads."""
