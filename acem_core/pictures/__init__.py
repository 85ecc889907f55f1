"""Pictures of concepts and decisions."""
