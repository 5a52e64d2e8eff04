"""What a table knows of where it came from. It is kept in `attrs`, which follow pandas' copies."""

import pandas as pd

SKIPPED = "skipped_rows"  # how many of a file's rows were left out, by kind
VARIABLE_LABELS = "variable_labels"  # a description, by column
VALUE_LABELS = "value_labels"  # by column, each label's code
MERGED_SPELLINGS = "merged_spellings"  # by column, two cells such as 4.1 and 4.10, now one number
# The table of a fit saved in format 1, which is coded as it was then and is never refused.
FORMAT_1 = "saved_in_format_1"
# Rows drawn by a simulation, among which a real value may stand far out by chance.
SIMULATED = "simulated"


def variable_label(table: pd.DataFrame, name: str) -> str:
    """What to call a column in a table or on an axis."""
    return str(table.attrs.get(VARIABLE_LABELS, {}).get(name, name))
