"""One run: its stages, and the folder that it leaves."""
