"""From a formula and a table to the numbers that a model is fitted to."""
