"""Comparing recipes, variants and seeds."""
