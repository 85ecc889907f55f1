"""Concept acquisition: cluster, filter, aggregate and label."""
