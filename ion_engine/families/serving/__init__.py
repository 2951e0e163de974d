"""Serving a model without torch: prompts that end inside a token, and decoding one id at a time."""
