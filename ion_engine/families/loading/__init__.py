"""Opening any tokenizer, from any place."""
