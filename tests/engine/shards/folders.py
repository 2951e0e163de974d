"""Making small corpora, and looking into folders of shards."""

import json

import numpy as np

from ion_engine import Corpus
from ion_engine.shards.reading import decode_shards

BOS, EOS = 2, 3


def corpus_of(path, records):
    lines = (json.dumps({"text": each} if isinstance(each, str) else each) + "\n" for each in records)
    path.write_text("".join(lines))
    return Corpus(path)


def ids_in(path, dtype=np.uint16):
    return np.fromfile(path, dtype).tolist()


def contents(directory):
    return {
        path.name: path.read_bytes() for path in directory.iterdir() if path.is_file() and path.name[0] != "."
    }


def decoded(tokenizer, path):
    return list(map("".join, decode_shards(tokenizer, path)))
