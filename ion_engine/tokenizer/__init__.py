"""ion's own tokenizer, and the `formats` of its file."""
