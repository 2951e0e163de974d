"""Measuring tokenizers: one on its own, several side by side, or ion against baselines trained alike.

Each name in `__init__.pyi` is loaded on first use, so that the app can import `advice` without Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
