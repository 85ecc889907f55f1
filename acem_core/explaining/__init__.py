"""Why a model decided as it did on one image."""
