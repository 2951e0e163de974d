"""Format 2.0: a token is a fixed string of bytes, and encoding takes the longest one."""
