"""Text to units: `rule` states how, and `kernels` does the same at speed."""
