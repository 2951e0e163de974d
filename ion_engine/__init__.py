"""ion's engine. The names in `__all__` are the public API; each loads its module on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ion_engine.base import BaseTokenizer as BaseTokenizer
    from ion_engine.building import build as build
    from ion_engine.cleaning import clean as clean
    from ion_engine.corpus import Corpus as Corpus
    from ion_engine.errors import Cancelled as Cancelled
    from ion_engine.errors import IonError as IonError
    from ion_engine.families import BPETokenizer as BPETokenizer
    from ion_engine.generation import Prompt as Prompt
    from ion_engine.generation import StreamDecoder as StreamDecoder
    from ion_engine.generation import split_prompt as split_prompt
    from ion_engine.iterating import iterate as iterate
    from ion_engine.loading import load as load
    from ion_engine.tokenizer import Tokenizer as Tokenizer

_MODULES = {
    "BPETokenizer": "families",
    "BaseTokenizer": "base",
    "Cancelled": "errors",
    "Corpus": "corpus",
    "IonError": "errors",
    "Prompt": "generation",
    "StreamDecoder": "generation",
    "Tokenizer": "tokenizer",
    "build": "building",
    "iterate": "iterating",
    "clean": "cleaning",
    "load": "loading",
    "split_prompt": "generation",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
