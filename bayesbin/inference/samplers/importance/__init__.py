"""Importance sampling with a data-set axis, for the very many posteriors of a simulation."""
