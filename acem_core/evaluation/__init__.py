"""Measures of accuracy, of concept quality and of reliance on concepts."""
