"""The kinds of tokenizer that ion is compared with, and `loading` and `serving` for any kind.

Each name loads its module on first use, so that `loading` opens an ion file without loading the other kinds.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ion_engine.families.bpe import BPETokenizer as BPETokenizer
    from ion_engine.families.fast import FastTokenizer as FastTokenizer
    from ion_engine.families.fast import ReferenceTokenizer as ReferenceTokenizer
    from ion_engine.families.merging import MergeLearnt as MergeLearnt
    from ion_engine.families.merging import learn_merges as learn_merges
    from ion_engine.families.recipes import FAMILIES as FAMILIES
    from ion_engine.families.training import Training as Training
    from ion_engine.families.training import train as train

_MODULES = {
    "BPETokenizer": "bpe",
    "FAMILIES": "recipes",
    "FastTokenizer": "fast",
    "MergeLearnt": "merging",
    "ReferenceTokenizer": "fast",
    "Training": "training",
    "learn_merges": "merging",
    "train": "training",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
