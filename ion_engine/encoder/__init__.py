"""Greedy longest match, twice: `reference` to read and `fast` to run. They give the same ids."""
