"""Time exports beside GPT-2 in the same library: one thread, and each passage read once, by each in turn.

python benchmarks/export_speed.py novels.test.jsonl.gz tokenizer.json [more.json ...]

The installed `tokenizers` is always timed. --also adds the one that `pip install --target FOLDER` wrote, and
--javascript adds @huggingface/tokenizers, which Node must find from here or on NODE_PATH.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download

from ion_engine import Corpus, Tokenizer
from ion_engine.export import export
from ion_engine.runtime.text import beginning, byte_size, cut_at_lines

PASSAGE = 10_000
PEER = "openai-community/gpt2"

# Each program reads the files and the texts, and prints each file's seconds to load and to encode.
PYTHON = """
import json, sys, time, tokenizers
files, texts = json.load(sys.stdin)
loaded, seconds = [], []
for file in files:
    started = time.process_time()
    stock = tokenizers.Tokenizer.from_file(file)
    loaded.append(stock.compile() if hasattr(stock, "compile") else stock)
    loaded[-1].encode(texts[0])
    seconds.append([time.process_time() - started, 0])
for text in texts[1:]:
    for stock, spent in zip(loaded, seconds):
        started = time.process_time()
        stock.encode(text).ids
        spent[1] += time.process_time() - started
print(json.dumps([f"tokenizers {tokenizers.__version__}", seconds]))
"""
JAVASCRIPT = """
const { Tokenizer } = require("@huggingface/tokenizers");
const read = (file) => JSON.parse(require("fs").readFileSync(file, "utf8"));
const now = () => performance.now() / 1000;
const [files, texts] = read(0);
const seconds = [];
const loaded = files.map((file) => {
  const started = now();
  const stock = new Tokenizer(read(file), {});
  stock.encode(texts[0]);
  seconds.push([now() - started, 0]);
  return stock;
});
for (const text of texts.slice(1))
  loaded.forEach((stock, at) => {
    const started = now();
    stock.encode(text);
    seconds[at][1] += now() - started;
  });
console.log(JSON.stringify(["JavaScript", seconds]));
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source")
    parser.add_argument("tokenizers", nargs="+")
    parser.add_argument("--characters", type=int, default=4_000_000)
    parser.add_argument("--to", choices=["transformers", "tokenizers"], default="transformers")
    parser.add_argument("--also", metavar="FOLDER")
    parser.add_argument("--javascript", action="store_true")
    arguments = parser.parse_args()

    documents = beginning(Corpus(arguments.source), arguments.characters)
    texts = [passage for text in documents for passage in cut_at_lines(text, PASSAGE)]
    megabytes = byte_size(texts[1:]) / 1e6  # the first passage counts as loading
    runs = [([sys.executable, "-c", PYTHON], {})]
    runs += [([sys.executable, "-c", PYTHON], {"PYTHONPATH": arguments.also})] * bool(arguments.also)
    runs += [(["node", "-e", JAVASCRIPT], {})] * arguments.javascript
    with tempfile.TemporaryDirectory() as folder:
        files = {"GPT-2": hf_hub_download(PEER, "tokenizer.json")}
        for number, path in enumerate(arguments.tokenizers):
            export(Tokenizer.from_file(path), Path(folder, str(number)), to=arguments.to)
            files[path] = str(Path(folder, str(number), "tokenizer.json"))
        for command, variables in runs:
            environment = os.environ | {"TOKENIZERS_PARALLELISM": "false"} | variables
            given = json.dumps([list(files.values()), texts]).encode()
            library, seconds = json.loads(subprocess.check_output(command, input=given, env=environment))
            print(f"\n{library}, on {megabytes:.1f} MB")
            for name, (loading, encoding) in zip(files, seconds, strict=True):
                speed = f"{megabytes / encoding:.2f} MB/s, {seconds[0][1] / encoding:.2f} of GPT-2's speed"
                print(f"{name}: {speed}, loads in {loading:.2f} s")


if __name__ == "__main__":
    main()
