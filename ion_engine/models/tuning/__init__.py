"""Growing a published model to fit an extended tokenizer, tuning it, and checking the result."""
