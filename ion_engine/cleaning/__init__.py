"""Cleaning text by rules that look at context, and leave the text alone when unsure."""
