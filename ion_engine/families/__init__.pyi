from .bpe import BPETokenizer as BPETokenizer
from .fast import FastTokenizer as FastTokenizer
from .merging import MergeLearnt as MergeLearnt
from .merging import learn_merges as learn_merges
from .recipes import FAMILIES as FAMILIES
from .training import Training as Training
from .training import train as train
