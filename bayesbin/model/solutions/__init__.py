"""How a model's parameters are found: as posterior draws, or as a maximum."""
