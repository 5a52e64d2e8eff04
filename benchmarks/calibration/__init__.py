"""Evidence that posteriors are right: `python -m benchmarks.calibration`."""
