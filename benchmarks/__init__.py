"""Timings beside peers, and the calibration of the posteriors."""
