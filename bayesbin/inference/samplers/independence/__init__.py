"""Independence Metropolis-Hastings, with a proposal that is tuned to the posterior."""
