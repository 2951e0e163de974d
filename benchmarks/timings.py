"""Every command and public call, on a small input and on one ten times as large.

    python benchmarks/timings.py TRAIN TEST [--only WORD]... [--models]

The tokenizers are built from the start of TRAIN, and the rows run on the start of TEST, in documents of web
size. Times are CPU seconds, of all threads and child processes. A call is warmed up, and then its best of
three runs counts. A command runs once, in a new process. Growth far above 10 shows work that is worse than
linear. Run the script twice after an installation, as the first run compiles the kernels.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import orjson

import ion_engine as ion
from ion_engine import evaluation, families
from ion_engine.export import export
from ion_engine.runtime.text import beginning, byte_size, cut_at_lines

DOCUMENT, MESSAGE, TURNS = 4_000, 300, 6  # characters, characters, and messages in a conversation
TRAINING_CHARACTERS = 6_000_000
REPEATED_SECONDS = 1  # a call that takes longer is not run again


class Input:
    """One text in each form that a row needs. Only the first run of a call pays for making a form."""

    def __init__(self, texts: list[str], tokenizer: ion.Tokenizer) -> None:
        self.texts, self.text, self._tokenizer = texts, "".join(texts), tokenizer
        self.megabytes = byte_size(texts) / 1e6

    @cached_property
    def ids(self) -> list[int]:
        return self._tokenizer.encode(self.text)

    @cached_property
    def ended(self) -> list[int]:
        return [*self.ids, self._tokenizer.special_tokens["<eos>"]]

    @cached_property
    def rows(self) -> list[list[int]]:
        return self._tokenizer(self.texts)["input_ids"]

    @cached_property
    def chats(self) -> list[list[dict[str, str]]]:
        starts = range(0, len(self.text), MESSAGE)
        messages = [
            {"role": ("user", "assistant")[number % 2], "content": self.text[at : at + MESSAGE]}
            for number, at in enumerate(starts)
        ]
        return [messages[at : at + TURNS] for at in range(0, len(messages), TURNS)]

    def write(self, folder: Path) -> None:
        folder.mkdir()
        for name, field, values in (("text", "text", self.texts), ("chat", "messages", self.chats)):
            lines = (orjson.dumps({field: value}) + b"\n" for value in values)
            (folder / f"{name}.jsonl").write_bytes(b"".join(lines))
        (folder / "text.ids").write_text("".join(" ".join(map(str, row)) + "\n" for row in self.rows))


# A call's name, the share of the usual input that it gets, and the call.
Call = tuple[str, float, Callable[[Input], Any]]


def calls(folder: Path, models: bool) -> Iterator[Call]:
    own, bpe = ion.load(folder / "ion.json"), ion.load(folder / "bpe")
    for kind, each, share in (("", own, 1), ("1.0: ", ion.load(folder / "old.json"), 1), ("bpe: ", bpe, 0.1)):
        yield from ((kind + name, share * part, call) for name, part, call in tokenizer_calls(each))
    yield "decode", 1, lambda it: own.decode(it.ids)
    yield "decode, one <eos>", 1, lambda it: own.decode(it.ended)
    yield "decode, <eos> skipped", 1, lambda it: own.decode(it.ended, skip_special_tokens=True)
    yield "batch_decode", 1, lambda it: own.batch_decode(it.rows)
    yield "StreamDecoder", 0.1, lambda it: list(map(ion.StreamDecoder(own).step, it.ids))
    yield "pad", 1, lambda it: own.pad({"input_ids": it.rows}, return_tensors="np")
    yield "convert_ids_to_tokens", 0.1, lambda it: own.convert_ids_to_tokens(it.ids)
    masked = {"return_assistant_tokens_mask": True}
    yield "apply_chat_template", 0.5, lambda it: own.apply_chat_template(it.chats, **masked)
    yield "Corpus", 1, lambda it: list(ion.Corpus(folder / str(len(it.text)) / "text.jsonl"))
    yield "clean", 0.1, lambda it: ion.clean(it.text)
    yield "build", 1, lambda it: ion.build(it.texts)
    yield "iterate", 1, lambda it: ion.iterate(own, it.texts)
    yield "extend", 1, lambda it: ion.extend(bpe, it.texts)
    yield "export", 0.5, lambda it: export(own, folder / "exported", texts=it.texts)
    yield "evaluation.measure", 1, lambda it: evaluation.measure(own, it.texts)
    yield "evaluation.stats", 1, lambda it: evaluation.stats(own, it.texts)
    yield "evaluation.compare", 0.5, lambda it: evaluation.compare([own, bpe], it.texts)
    for family in families.FAMILIES:
        yield f"families.train {family}", 0.1, lambda it, name=family: families.train(name, it.texts, 2000)
    yield "BPETokenizer, training", 0.1, lambda it: ion.BPETokenizer().train_from_iterator(it.texts, 2000)
    # These do not depend on the text.
    yield "load", 0, lambda it: ion.load(folder / "ion.json")
    yield "save", 0, lambda it: own.save(folder / "saved.json")
    yield "pickle", 0, lambda it: pickle.loads(pickle.dumps(own))
    yield "truncated", 0, lambda it: own.truncated(1000)
    if models:
        from ion_engine.inference import TextModel

        model = TextModel(random_model(len(own)), own)
        yield "TextModel.log_probability", 0.0005, lambda it: model.log_probability(it.text, " of the")
        yield "TextModel.complete", 0.0005, lambda it: model.complete(it.text, max_tokens=20)


def tokenizer_calls(tokenizer: Any) -> Iterator[Call]:
    yield "encode", 1, lambda it: tokenizer.encode(it.text)
    yield "encode, allow_special", 1, lambda it: tokenizer.encode(it.text, allow_special=True)
    yield "encode_batch", 1, lambda it: tokenizer.encode_batch(it.texts)
    yield "tokenize", 0.2, lambda it: tokenizer.tokenize(it.text)
    yield "tokens", 0.2, lambda it: tokenizer.tokens(it.text)
    yield "offsets", 0.2, lambda it: tokenizer(it.texts, return_offsets_mapping=True)
    yield "padded call", 1, lambda it: tokenizer(it.texts, padding=True)
    yield "padded call, np", 1, lambda it: tokenizer(it.texts, padding=True, return_tensors="np")
    yield "steps", 0.002, lambda it: [step.explanation for step in tokenizer.steps(it.text)]
    yield "split_prompt", 0.02, lambda it: ion.split_prompt(tokenizer, it.text)
    yield "split_continuation", 0.1, lambda it: ion.split_continuation(tokenizer, it.text, " of")


def random_model(size: int) -> Any:
    from transformers import LlamaConfig, LlamaForCausalLM

    shape = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=size, **shape)).eval()


# Each runs in the folder of its input. `uninstall` is left out, and `retokenize` is `encode`.
COMMANDS = [
    "decode --help",
    "name -t ../ion.json <|tool|> -o named.json",
    "tokenize text.jsonl -o built.json",
    "--no-ui text.jsonl",
    "iterate text.jsonl -t ../ion.json -o iterated.json",
    "extend ../bpe text.jsonl -o extended",
    "encode text.jsonl -t ../ion.json -o out.ids",
    "encode text.jsonl -t ../ion.json --format tokens -o out.txt",
    "encode text.jsonl -t ../ion.json --format bin -o shards",
    "encode chat.jsonl -t ../ion.json --format bin -o chat",
    "decode text.ids -t ../ion.json -o back.txt",
    "decode shards -t ../ion.json -o back.jsonl",
    "stats -t ../ion.json -c text.jsonl",
    "compare ../ion.json ../bpe -c text.jsonl",
    "benchmark text.jsonl",
    "advise text.jsonl",
    "clean text.jsonl -o cleaned.jsonl",
    "export -t ../ion.json -c text.jsonl -o exported",
    "export -t ../ion.json -c text.jsonl --to tiktoken -o tiktoken",
    "export -t ../ion.json -c text.jsonl --to gguf -o ion.gguf",
]
MODEL_COMMANDS = [
    "trial text.jsonl --flops 2e10 --seeds 1",
    "extend ../bpe text.jsonl --tune 2k-tokens -o tuned",
    "extend ../bpe text.jsonl --check tuned",
]


def call_seconds(call: Callable[[Input], Any], given: Input) -> float:
    def clock() -> float:
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    runs: list[float] = []
    while len(runs) < 4 and min(runs, default=0) < REPEATED_SECONDS:
        started = clock()
        result = call(given)
        runs.append(clock() - started)
        del result  # after the clock is read, since freeing it is the caller's work
    return min(runs)


def command_seconds(line: str, folder: Path, **variables: str) -> float:
    command = [sys.executable, "-m", "ion_tui", *line.split()]
    before = os.times()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise click.ClickException(f"`ion {line}` failed: {done.stderr.strip()}")
    return sum(os.times()[2:4]) - sum(before[2:4])


def show(name: str, megabytes: float, small: float, large: float) -> None:
    rates = f"{large / small:8.1f}{megabytes:8.2f}{megabytes / large:9.1f}" if megabytes else ""
    print(f"{name:<62}{small:9.4f}{large:9.4f}{rates}", flush=True)


def prepare(folder: Path, train: str, models: bool) -> None:
    if not (folder / "bpe").exists():
        texts = beginning(ion.Corpus(train), TRAINING_CHARACTERS)
        ion.build(texts, chat="chatml", reserve=1).save(folder / "ion.json")
        ion.build(texts, implicit_space=True).save(folder / "old.json")
        families.train("bpe", texts).save_pretrained(folder / "bpe")
    if models:
        random_model(len(ion.load(folder / "bpe"))).save_pretrained(folder / "bpe")


@click.command(help=__doc__)
@click.argument("train")
@click.argument("test")
@click.option("--characters", default=6_000_000, show_default=True, help="The size of the large input.")
@click.option("--only", multiple=True, help="Only the rows whose names start so, as `ion encode` does.")
@click.option("--models", is_flag=True, help="Also time what needs the `train` extra.")
@click.option("--keep", type=click.Path(exists=True), help="A folder in which to keep the tokenizers.")
def main(
    train: str, test: str, characters: int, only: tuple[str, ...], models: bool, keep: str | None
) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(kept := Path(keep or scratch).resolve(), train, models)
        for name in ("ion.json", "old.json", "bpe") if keep else ():
            (folder / name).symlink_to(kept / name)
        documents = beginning(ion.Corpus(test), characters)
        texts = [part for text in documents for part in cut_at_lines(text, DOCUMENT)]
        tokenizer = ion.load(folder / "ion.json")

        def inputs(share: float) -> list[Input]:
            return [Input(beginning(texts, int(characters * share) // part), tokenizer) for part in (10, 1)]

        whole = {folder / str(len(given.text)): given for given in inputs(1)}
        for path, given in whole.items():
            given.write(path)
        print(f"{'':<62}{'small, s':>9}{'large, s':>9}{'growth':>8}{'MB':>8}{'MB/s':>9}")
        for name, share, call in calls(folder, models):
            if name.startswith(only or ""):
                small, large = inputs(share)
                show(name, large.megabytes, call_seconds(call, small), call_seconds(call, large))
        for line in COMMANDS + MODEL_COMMANDS * models:
            if f"ion {line}".startswith(only or ""):
                megabytes = 0 if line in COMMANDS[:2] else max(given.megabytes for given in whole.values())
                show(f"ion {line}", megabytes, *(command_seconds(line, path) for path in whole))
        if "compiling".startswith(only or ""):
            empty = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
            first, second = (
                command_seconds("--no-ui text.jsonl", next(iter(whole)), **empty) for _ in range(2)
            )
            print(f"compiling the kernels of a first build takes {first - second:.1f} s")


if __name__ == "__main__":
    main()
