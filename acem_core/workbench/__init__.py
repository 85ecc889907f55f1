"""`acem serve`: question a model in a browser, name its concepts, and repair it."""
