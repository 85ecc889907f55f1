"""The networks behind the built-in spaces and encoders."""
