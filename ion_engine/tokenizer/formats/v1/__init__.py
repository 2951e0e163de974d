"""Format 1.0: an implicit space before each word, and longest match over units."""
