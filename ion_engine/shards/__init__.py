"""Encoding and decoding whole corpora, as listings of ids or as training shards."""
