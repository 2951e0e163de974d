"""Loading and scoring a model, `trials` and `tuning`. Importing this package loads no torch."""
