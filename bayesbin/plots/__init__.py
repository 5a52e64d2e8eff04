"""Pictures of results, in matplotlib."""
