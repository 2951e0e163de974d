"""The kinds of tokenizer that ion is compared with, and `loading` and `serving` for any kind.

Each name in `__init__.pyi` is loaded on first use, so that opening an ion file loads no other kind.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
