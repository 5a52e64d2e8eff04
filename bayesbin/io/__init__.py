"""Tables in and out: reading users' files, exporting, and atomic writes."""
