"""The model: its data and likelihood, its priors, and the ways to fit it."""

from bayesbin.model.model import Model, Priors, Seed

__all__ = ["Model", "Priors", "Seed"]
