"""The trial: the same small model, trained with each tokenizer. Importing this package loads no torch."""
