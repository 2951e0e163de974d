"""The whole job: a new process turns a corpus into ids on the disk. ion and its peers take turns.

    pip install ".[peers]"
    python benchmarks/shards.py BOOKS.jsonl tokenizer.json

BOOKS has a record with a `text` for each book, and at least 200 MB. The books are cut into documents of web
size and repeated to over 1 GB, in four formats. The peer uses the GPT-2 vocabulary and its calls for files.
It writes bare ids, and waits for the disk as ion does. Much of its time can be page faults, so each figure is
from the fastest run. The "records" part measures ion alone on very many documents and on very long ones.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import click
import orjson

SEPARATOR = "<|endoftext|>"
FORMATS = ("txt", "jsonl", "jsonl.zst", "parquet")
PEER = f"""
import os, sys, gigatoken
corpus, gpt2, cores, output = sys.argv[1:]
if corpus.endswith(".txt"):
    source = gigatoken.TextFileSource([corpus], "{SEPARATOR}")
elif corpus.endswith(".parquet"):
    source = gigatoken.ParquetFileSource([corpus])
else:
    source = gigatoken.JsonlFileSource([corpus])
ids = gigatoken.Tokenizer(gpt2).encode_files(source, parallel=int(cores) > 1).layout.content.data
with open(output, "wb") as file:
    for start in range(0, len(ids), 2**17):
        file.write(ids[start : start + 2**17].astype("<u2").data)
    file.flush()
    os.fsync(file.fileno())
"""
WRITE_CORPORA = f"""
import sys, orjson, pyarrow, pyarrow.parquet
books, stem = sys.argv[1:]
texts = [orjson.loads(line)["text"].replace("\\r\\n", "\\n") for line in open(books, "rb")]
texts = [text[at : at + 4500] for text in texts for at in range(0, len(text), 4500)]
text = "".join(each + "{SEPARATOR}" for each in texts).encode()
lines = b"".join(orjson.dumps(dict(text=each)) + b"\\n" for each in texts)
repeats = 10**9 // len(text) + 1
for suffix, data in (("txt", text), ("jsonl", lines), ("jsonl.zst", lines)):
    with pyarrow.output_stream(stem + suffix) as file:
        for _ in range(repeats):
            file.write(data)
table = pyarrow.concat_tables([pyarrow.table(dict(text=texts))] * repeats)
pyarrow.parquet.write_table(table, stem + "parquet", 1000)
"""
SAVE_GPT2 = (
    "import sys, tokenizers as t; t.Tokenizer.from_pretrained('openai-community/gpt2').save(sys.argv[1])"
)
ION = [sys.executable, "-m", "ion_tui"]

Command = list[str | Path]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(command: Command, cores: int) -> Cost:
    """This process stays small, since a child's peak memory starts from its parent's."""
    allowed, started = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter()
    child = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        env=os.environ | {"RAYON_NUM_THREADS": str(cores), "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    errors = child.stderr.read() if child.stderr else b""
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(errors.decode())
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def contest(title: str, commands: dict[str, tuple[Command, int]], trials: int, output: Path) -> None:
    """Each command comes with its number of cores, and runs twice in a turn.

    A virtual machine is slow to hand out memory that nobody has used lately, which a second run is spared.
    """
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(trials):
        for name, (command, cores) in (each for each in commands.items() for _ in range(2)):
            output.mkdir()
            costs[name].append(run([*command, output / "ids"], cores))
            shutil.rmtree(output)
    print(f"\n{title:<44}{'seconds':>12}{'CPU seconds':>12}{'peak MB':>12}")
    for name, found in costs.items():
        print(f"{name:<44}" + "".join(f"{each:>12.2f}" for each in min(found)), flush=True)


def shards(corpus: Path, tokenizer: Path, *options: str) -> Command:
    separator = ["--document-separator", SEPARATOR] if corpus.suffix == ".txt" else []
    return [*ION, "encode", corpus, "-t", tokenizer, "--format", "bin", *separator, *options, "-o"]


def texts_of(books: Path) -> Iterator[str]:
    with books.open("rb") as lines:
        yield from (orjson.loads(line)["text"] for line in lines)


def write_record(path: Path, books: Path, size: int, before: bytes, after: bytes) -> Path:
    """One line, with a string of the books' first `size` bytes or a little less."""
    with path.open("wb") as file:
        file.write(before + b'"')
        for line in (line for text in texts_of(books) for line in text.splitlines(keepends=True)):
            if file.tell() + len(escaped := orjson.dumps(line)[1:-1]) > size:
                break
            file.write(escaped)
        file.write(b'"' + after + b"\n")
    return path


def against_peer(books: Path, tokenizer: Path, folder: Path, trials: int, suffix: str) -> None:
    gpt2, corpus = folder / "gpt2.json", folder / f"web.{suffix}"
    if not gpt2.exists():
        subprocess.run([sys.executable, "-c", WRITE_CORPORA, books, folder / "web."], check=True)
        subprocess.run([sys.executable, "-c", SAVE_GPT2, gpt2], check=True)
    commands: dict[str, tuple[Command, int]] = {
        "ion, one core": (shards(corpus, tokenizer), 1),
        "ion, two cores": (shards(corpus, tokenizer), 2),
        "gigatoken, two cores": ([sys.executable, "-c", PEER, corpus, gpt2, "2"], 2),
    }
    if suffix == "jsonl":
        commands["ion --shuffle, two cores"] = shards(corpus, tokenizer, "--shuffle"), 2
    contest(f"{corpus.stat().st_size / 1e6:.0f} MB of .{suffix}", commands, trials, folder / "output")


def unusual_records(books: Path, tokenizer: Path, idle: Path, folder: Path, trials: int) -> None:
    sentences = (
        each for text in texts_of(books) for each in re.split(r"(?<=[.!?]) +|\n+", text) if each.strip()
    )
    with (folder / "lines.jsonl").open("wb") as file:
        file.writelines(orjson.dumps({"text": text}) + b"\n" for text in islice(sentences, 10**6))
    long = write_record(folder / "long.jsonl", books, 200 * 10**6, b'{"text": ', b"}")
    opening = b'{"messages": [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": '
    chat = write_record(folder / "chat.jsonl", books, 10**7, opening, b"}]}")
    run([*ION, "tokenize", idle, "--chat", "chatml", "-o", folder / "chat.json"], 2)
    commands = {
        "300 KB, for the cost of starting": shards(idle, tokenizer),
        "a million one-line documents": shards(folder / "lines.jsonl", tokenizer),
        "one record of 200 MB": shards(long, tokenizer),
        "one conversation of 10 MB": shards(chat, folder / "chat.json"),
    }
    contest(
        "ion on one core", {name: (each, 1) for name, each in commands.items()}, trials, folder / "output"
    )


@click.command(help=__doc__)
@click.argument("books", type=Path)
@click.argument("tokenizer", type=Path)
@click.option("--trials", default=3, show_default=True)
@click.option("--only", type=click.Choice([*FORMATS, "records"]), multiple=True, help="Run some parts.")
@click.option("--keep", type=Path, help="A folder in which to keep the corpora between runs.")
def main(books: Path, tokenizer: Path, trials: int, only: tuple[str, ...], keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = keep or Path(name)
        idle = write_record(folder / "idle.jsonl", books, 300_000, b'{"text": ', b"}")
        run([*shards(idle, tokenizer), folder / "first"], 1)  # so that no trial compiles kernels
        for part in only or (*FORMATS, "records"):
            if part == "records":
                unusual_records(books, tokenizer, idle, folder, trials)
            else:
                against_peer(books, tokenizer, folder, trials, part)


if __name__ == "__main__":
    main()
