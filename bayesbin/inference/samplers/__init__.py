"""The samplers, each of which knows a log posterior and nothing about models."""
