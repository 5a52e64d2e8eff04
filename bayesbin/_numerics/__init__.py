"""Arrays, blocks and optimisation, which know nothing of statistics or labels."""
