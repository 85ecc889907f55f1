"""Recipes: YAML files that name and configure the components of a run."""
