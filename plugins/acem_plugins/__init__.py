"""The built-in components of ACEM."""
