"""Multiple imputation: making completed tables, reading them, and modelling each."""
