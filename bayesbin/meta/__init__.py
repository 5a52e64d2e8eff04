"""Random-effects meta-analysis, from the arms of studies or from their estimates."""
