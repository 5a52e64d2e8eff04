"""Hamiltonian Monte Carlo that reflects off the boundary of valid risks."""
