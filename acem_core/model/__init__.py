"""A trained model: prediction, saving and loading."""
