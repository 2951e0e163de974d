"""ion's engine. The names in `__init__.pyi` are the public API; each loads its module on first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _unpickle(data: bytes) -> object:
    """What a tokenizer's pickle calls. It is here so that the pickle names no module that may move."""
    return __getattr__("Tokenizer").from_bytes(data)
