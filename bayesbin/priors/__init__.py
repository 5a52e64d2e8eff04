"""Prior distributions, and the joint prior that the samplers read."""
