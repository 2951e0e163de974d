"""ion's engine. The names in `__all__` are the public API; each loads its module on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ion_engine.building.extending.extension import extend as extend
    from ion_engine.building.iterating import iterate as iterate
    from ion_engine.building.pipeline import build as build
    from ion_engine.cleaning.cleaner import clean as clean
    from ion_engine.corpus import Corpus as Corpus
    from ion_engine.corpus import Mix as Mix
    from ion_engine.families import BPETokenizer as BPETokenizer
    from ion_engine.families.loading.sources import load as load
    from ion_engine.families.serving.prompts import split_prompt as split_prompt
    from ion_engine.families.serving.streaming import StreamDecoder as StreamDecoder
    from ion_engine.interface.base import BaseTokenizer as BaseTokenizer
    from ion_engine.interface.scoring import split_continuation as split_continuation
    from ion_engine.models.trials.running import trial as trial
    from ion_engine.models.tuning.job import check_extension as check_extension
    from ion_engine.models.tuning.job import extend_model as extend_model
    from ion_engine.models.tuning.job import write_extension as write_extension
    from ion_engine.runtime.errors import Cancelled as Cancelled
    from ion_engine.runtime.errors import IonError as IonError
    from ion_engine.tokenizer.formats.codec import Prompt as Prompt
    from ion_engine.tokenizer.tokenizer import Tokenizer as Tokenizer

_MODULES = {
    "BPETokenizer": "families",
    "BaseTokenizer": "interface.base",
    "Cancelled": "runtime.errors",
    "Corpus": "corpus",
    "Mix": "corpus",
    "IonError": "runtime.errors",
    "Prompt": "tokenizer.formats.codec",
    "StreamDecoder": "families.serving.streaming",
    "Tokenizer": "tokenizer.tokenizer",
    "build": "building.pipeline",
    "iterate": "building.iterating",
    "clean": "cleaning.cleaner",
    "extend": "building.extending.extension",
    "extend_model": "models.tuning.job",
    "write_extension": "models.tuning.job",
    "check_extension": "models.tuning.job",
    "load": "families.loading.sources",
    "split_continuation": "interface.scoring",
    "split_prompt": "families.serving.prompts",
    "trial": "models.trials.running",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "events":
        return import_module(f"{__name__}.events")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def _unpickle(data: bytes) -> Any:
    """What a tokenizer's pickle calls. It is here so that the pickle names no module that may move."""
    return __getattr__("Tokenizer").from_bytes(data)
