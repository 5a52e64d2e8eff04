"""From the priors that a user gave, and the defaults, to one joint prior."""
