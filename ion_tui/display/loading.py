"""The lines with which another program loads what ion wrote for it."""

import shlex
from pathlib import Path


def transformers(folder: Path) -> str:
    return f"""\
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({str(folder)!r})"""


def tokenizers(folder: Path) -> str:
    return f"""\
from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file({str(folder / "tokenizer.json")!r})"""


def nanochat(folder: Path) -> str:
    return f"""\
from nanochat.tokenizer import RustBPETokenizer

tokenizer = RustBPETokenizer.from_directory({str(folder)!r})"""


def tiktoken(folder: Path) -> str:
    return f"""\
import base64, json, pathlib, tiktoken

folder = pathlib.Path({str(folder)!r})
rows = map(bytes.split, (folder / "tokenizer.tiktoken").open("rb"))
ranks = {{base64.b64decode(token): int(id) for token, id in rows}}
options = json.loads((folder / "encoding.json").read_bytes())
encoding = tiktoken.Encoding(**options, mergeable_ranks=ranks)"""


def gguf(file: Path, has_model: bool) -> str:
    program = "llama-cli" if has_model else "llama-tokenize --ids --no-bos"
    return f"{program} -m {shlex.quote(str(file))} -p 'Once upon'"


def shards(file: Path, dtype: str, header_bytes: int) -> str:
    """Every layout keeps the ids flat, after a header if it has one."""
    offset = f", offset={header_bytes}" * bool(header_bytes)
    return f"import numpy as np\n\nids = np.memmap({str(file)!r}, {dtype!r}, 'r'{offset})"
