"""Phrases for the tokenizer of a model that already exists. `models.tuning` grows the model itself."""
