"""Runs before the first cell of each page."""

import warnings

import pandas as pd

from bayesbin import BayesbinWarning

# Each of these is printed under its result as a note. Any other warning fails the build.
warnings.simplefilter("ignore", BayesbinWarning)
pd.set_option("display.float_format", "{:.4g}".format, "display.max_colwidth", None)

del warnings, pd, BayesbinWarning  # a page must import what it uses
