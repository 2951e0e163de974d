"""Store what a release writes: run `python record.py FOLDER` with that release installed.

Never edit the result. The command-line flags and names here are those of the last release recorded.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ion_engine import BPETokenizer, Corpus, build, load
from ion_engine.families import train
from tests.support import HARD_TEXTS

TEXTS = [
    *HARD_TEXTS,
    "At the end of the war, a number of people left for the United States.\nThe Government said: “No”.\n",
    "It is one of the (most) unusual stories in the history of anarchism, as well as the oldest.",
    "In 1987, 20 of the 2001 were left.\n\nThe rest came in 19870.\n",
]
MESSAGES = [{"role": "user", "content": TEXTS[-1]}, {"role": "assistant", "content": TEXTS[-2]}]


def ion(line, records=(), **variables):
    lines = "".join(json.dumps(record) + "\n" for record in records).encode()
    command = [sys.executable, "-m", "ion_tui", *line.split()]
    subprocess.run(command, input=lines, env=os.environ | variables, check=True)


def extend_base():
    """The base gets a name in a Hub cache, since extension.json would hold a folder's absolute path."""
    with TemporaryDirectory() as cache:
        model, commit = Path(cache, "models--example--base"), "0" * 40
        shutil.copytree("base", model / "snapshots" / commit)
        (model / "refs").mkdir()
        (model / "refs/main").write_text(commit)
        ion(
            "extend example/base sample --add 30 --write-only -o write-only",
            HF_HUB_CACHE=cache,
            HF_HUB_OFFLINE="1",
        )


def pickle_other_kinds(sample):
    textbook, published = BPETokenizer(), load("write-only")
    textbook.train_from_iterator(TEXTS[-3:], 150)
    published.padding_side = "left"
    kinds = {"textbook": textbook, "published": published}
    kinds |= {family: train(family, sample, 300) for family in ("wordpiece", "superbpe")}
    kinds |= {f"{family}-reference": kinds[family].reference for family in ("wordpiece", "superbpe")}
    Path("kinds.pickle").write_bytes(pickle.dumps(kinds))
    ids = {name: each(TEXTS[-3:], padding=True)["input_ids"] for name, each in kinds.items()}
    Path("kinds.ids.json").write_text(json.dumps([TEXTS[-3:], ids]) + "\n")


def main():
    sample = list(Corpus("sample"))
    build(sample, 700, chat="chatml").save("chat.json")
    train("bpe", sample, 400).save_pretrained("base")
    ion("tokenize sample --max-vocab 700 --split-lines --digits pairs -o pairs.json")
    ion("export -t pairs.json -o export")
    extend_base()
    documents = [{"text": text} for text in TEXTS]
    shards = "encode - --text-field text -t pairs.json --val-split 0.3"
    ion(f"{shards} --format bin --shard-size 150 --document-marks both -o shards", documents)
    ion(f"{shards} --format llm.c --document-marks start -o llm.c-shards", documents)
    ion(f"{shards} --format megatron -o megatron-shards", documents)
    ion(
        "encode - --text-field messages -t chat.json --format bin -o chat-shards",
        [{"messages": MESSAGES}] * 2,
    )
    for name in ("pairs.json", "chat.json", "base", "write-only", "write-only/phrases"):
        tokenizer = load(name)
        rows = [[text, ids := tokenizer.encode(text), tokenizer.decode(ids)] for text in TEXTS]
        Path(f"{Path(name).stem}.ids.json").write_text(json.dumps(rows) + "\n")
    Path("pairs.pickle").write_bytes(pickle.dumps(load("pairs.json")))
    pickle_other_kinds(sample)
    chat = load("chat.json").apply_chat_template(MESSAGES, return_dict=True)
    Path("conversation.json").write_text(json.dumps([MESSAGES, chat["input_ids"]]) + "\n")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    main()
