"""The kinds of tokenizer that ion is compared with, each trainable on a corpus."""

from ion_engine.families.bpe import BPETokenizer
from ion_engine.families.fast import FastTokenizer, ReferenceTokenizer
from ion_engine.families.merging import MergeLearnt, learn_merges
from ion_engine.families.recipes import FAMILIES
from ion_engine.families.training import Training, train

__all__ = [
    "FAMILIES",
    "BPETokenizer",
    "FastTokenizer",
    "MergeLearnt",
    "ReferenceTokenizer",
    "Training",
    "learn_merges",
    "train",
]
