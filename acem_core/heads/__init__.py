"""What every head shares: its interface, its training task and the training loop."""
