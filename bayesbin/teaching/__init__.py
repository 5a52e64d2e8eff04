"""Live demonstrations for a notebook."""
