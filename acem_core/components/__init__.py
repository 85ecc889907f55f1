"""The kinds of component that a plugin can provide."""
