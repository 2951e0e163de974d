"""ion beside its peers: building, encoding, decoding and peak memory.

    pip install ".[peers]"
    python benchmarks/speed.py TRAIN [--test TEST] [--also TRAIN TEST]...

Every trial is a new process, held to one core or given all. The contenders take turns, and each figure
is the median of the trials. The peers encode with the GPT-2 vocabulary, and ion with what it built.
"ion 1.0" is ion with --implicit-space. "first" is the first pass over the test text, and "warm" repeats it.
"copies" repeats it with new `str` objects, as a corpus gives them: Python keeps the UTF-8 of a `str` that a
Rust library has read, so in "warm" those libraries skip converting it.
One core is timed by CPU time. Every decoder is given lists of ids, and returns a `str`.
shards.py measures the whole job, on new text, and timings.py all of ion's other calls.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click
import orjson

import ion_engine
from ion_engine.runtime.text import byte_size

SENTENCE = "We will leave as soon as we can, and be back in the morning."
BUILDERS = ("ion", "ion 1.0", "tokenizers", "rustbpe")
STREAMING_BUILDERS = ("ion", "rustbpe")
ENCODERS = ("ion", "ion 1.0", "tokenizers", "tiktoken", "tokie", "gigatoken")
FASTEST_ENCODERS = ("ion", "tokie", "gigatoken")
PASSES_SECONDS = 0.5
GPT2_RULE = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"""

Figures = dict[str, float]


class Encoder(NamedTuple):
    one: Callable[[str], Any]
    batch: Callable[[list[str]], Any]
    decode: Callable[[Any], Any]


def open_encoder(name: str, folder: Path, threads: int) -> Encoder:
    """Each library through its quickest call that takes Python strings."""
    gpt2 = str(folder.parent / "gpt2.json")
    if name.startswith("ion"):
        ion = ion_engine.Tokenizer.from_file(folder / f"{name}.json")
        return Encoder(ion.encode, lambda texts: ion.encode_batch(texts, threads), ion.decode)
    if name == "tokenizers":
        from tokenizers import Tokenizer

        stock = Tokenizer.from_file(gpt2)
        return Encoder(lambda text: stock.encode(text).ids, stock.encode_batch_fast, stock.decode)
    if name == "tokenizers 1":
        sys.path.insert(0, str(folder.parent / name))
        import tokenizers

        compiled = tokenizers.Tokenizer.from_file(gpt2).compile()
        return Encoder(lambda text: compiled.encode(text).ids, compiled.encode_batch, compiled.decode)
    if name == "tokie":
        import tokie

        peer = tokie.Tokenizer.from_json(gpt2)
        return Encoder(lambda text: peer.encode(text).ids, peer.encode_batch_flat, peer.decode)
    import gigatoken

    giga = gigatoken.Tokenizer(gpt2)
    if name == "gigatoken":
        encode_batch = partial(giga.encode_batch, parallel=threads > 1)
        return Encoder(giga.encode, encode_batch, lambda ids: giga.decode(ids).decode())
    import tiktoken

    ranks = {token: id for id, token in giga.vocab.items() if token != b"<|endoftext|>"}
    tik = tiktoken.Encoding("gpt2", pat_str=GPT2_RULE, mergeable_ranks=ranks, special_tokens={})

    def batch(texts: list[str]) -> Any:
        if threads == 1:
            return [tik.encode_ordinary(text) for text in texts]
        return tik.encode_ordinary_batch(texts, num_threads=threads)

    return Encoder(tik.encode_ordinary, batch, tik.decode)


def seconds(function: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    function()
    return clock() - started


def peak_megabytes() -> float:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # Linux's `getrusage` would report the parent's peak, which a new process inherits.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def read(path: Path) -> Iterator[str]:
    with path.open("rb") as lines:
        yield from (orjson.loads(line)["text"] for line in lines)


def build_trial(name: str, folder: Path, threads: int, size: int, streamed: bool) -> Figures:
    """From texts in memory, or in a file, to a trained tokenizer. Importing the library is not timed."""
    path = folder / "train.jsonl"
    if streamed:
        texts: Any = ion_engine.Corpus(path) if name.startswith("ion") else read(path)
    else:
        texts = list(read(path))
    if name.startswith("ion"):
        old = name == "ion 1.0"
        train = lambda texts: ion_engine.build(texts, size, threads=threads, implicit_space=old)  # noqa: E731
    elif name == "tokenizers":
        from ion_engine.families.trainers import fit
        from ion_engine.families.training import WITHIN_LINES

        train = lambda texts: fit("bpe", texts, size, WITHIN_LINES)  # noqa: E731
    else:
        import rustbpe

        train = lambda texts: rustbpe.Tokenizer().train_from_iterator(iter(texts), size)  # noqa: E731
    train([SENTENCE])
    return {"build s": seconds(lambda: train(texts)), "peak MB": peak_megabytes()}


def median_speed(
    encoder: Encoder, batches: Iterable[tuple[list[str], int]], clock: Callable[[], float]
) -> float:
    """MB/s over as many of the batches, each given with its bytes, as fit `PASSES_SECONDS`."""
    speeds, spent = [], 0.0
    for texts, size in batches:
        spent += (taken := seconds(partial(encoder.batch, texts), clock))
        speeds.append(size / 1e6 / taken)
        if spent > PASSES_SECONDS:
            break
    return median(speeds)


def encode_trial(name: str, folder: Path, threads: int, details: bool) -> Figures:
    texts = list(read(folder / "test.jsonl"))
    size, clock = byte_size(texts), time.process_time if threads == 1 else time.perf_counter
    encoder = open_encoder(name, folder, threads)
    encoder.batch(["start " * 50_000] * 2)  # loads code and threads, and tells no cache about the text
    figures = {"first MB/s": median_speed(encoder, [(texts, size)], clock)}
    figures["warm MB/s"] = median_speed(encoder, repeat((texts, size)), clock)
    copies = (([text.encode().decode() for text in texts], size) for _ in repeat(None))
    figures["copies MB/s"] = median_speed(encoder, copies, clock)
    if details:
        figures["sentence µs"] = seconds(lambda: [encoder.one(SENTENCE) for _ in range(20_000)], clock) / 0.02
        encoded = [list(map(int, encoder.one(text))) for text in texts]
        encoder.decode(encoded[0])
        figures["decode MB/s"] = size / 1e6 / seconds(lambda: [encoder.decode(ids) for ids in encoded], clock)
        figures["peak MB"] = peak_megabytes()
    return figures


def confine(threads: int) -> None:
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def contest(
    title: str, trial: Callable[..., Figures], names: tuple[str, ...], trials: int, *arguments: Any
) -> None:
    results: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in names}
    context = multiprocessing.get_context("spawn")
    for _ in range(trials):
        for name in names:
            with ProcessPoolExecutor(1, context, confine, arguments[1:2]) as process:
                for figure, value in process.submit(trial, name, *arguments).result().items():
                    results[name][figure].append(value)
    print(f"\n{title:<28}" + "".join(f"{figure:>14}" for figure in results["ion"]))
    for name, figures in results.items():
        print(f"{name:<28}" + "".join(f"{median(values):>14.2f}" for values in figures.values()), flush=True)


def prepare(folder: Path, train: str, test: str | None, vocab_size: int) -> Path:
    """Write what the trials read: the two texts, and ion's tokenizer."""
    from ion_engine.corpus.split import hold_out

    texts = list(ion_engine.Corpus(train))
    texts, held_out = (texts, list(ion_engine.Corpus(test))) if test else hold_out(texts)
    folder.mkdir()
    for name, part in (("train", texts), ("test", held_out)):
        with (folder / f"{name}.jsonl").open("wb") as lines:
            lines.writelines(orjson.dumps({"text": text}) + b"\n" for text in part)
    tokenizer = ion_engine.build(texts, vocab_size)
    tokenizer.save(folder / "ion.json")
    print(f"\n{train}: {sum(map(len, tokenizer.encode_batch(held_out))):,} of ion's tokens on the test text")
    return folder


@click.command(help=__doc__)
@click.argument("train")
@click.option("--test", help="The text to encode.  [default: a held-out tenth of TRAIN]")
@click.option(
    "--also", nargs=2, multiple=True, metavar="TRAIN TEST", help="Another corpus, for the fastest encoders."
)
@click.option("--vocab-size", default=20_000, show_default=True)
@click.option("--trials", default=5, show_default=True)
@click.option("--only", type=click.Choice(["build", "encode"]), help="Run one part.")
@click.option(
    "--tokenizers-1",
    type=click.Path(exists=True, resolve_path=True),
    help="Add `tokenizers` 1.0, from the folder that `pip install --target` put it in.",
)
def main(
    train: str,
    test: str | None,
    also: tuple[tuple[str, str], ...],
    vocab_size: int,
    trials: int,
    only: str | None,
    tokenizers_1: str | None,
) -> None:
    from tokenizers import Tokenizer

    from ion_engine.runtime.executors import thread_count

    cores = thread_count(None)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        folder = prepare(root / "corpus", train, test, vocab_size)
        if only in (None, "build"):
            arguments = trials, folder, cores, vocab_size
            contest(f"build, {cores} cores", build_trial, BUILDERS, *arguments, False)
            contest(f"build, {cores} cores, streamed", build_trial, STREAMING_BUILDERS, *arguments, True)
        if only in (None, "encode"):
            texts = read(folder / "train.jsonl")
            ion_engine.build(texts, vocab_size, implicit_space=True).save(folder / "ion 1.0.json")
            Tokenizer.from_pretrained("openai-community/gpt2").save(str(root / "gpt2.json"))
            added = ("tokenizers 1",) if tokenizers_1 else ()
            if tokenizers_1:
                (root / "tokenizers 1").symlink_to(tokenizers_1)
            for threads in sorted({1, cores}):
                title = f"encode, {threads} of {cores} cores"
                contest(title, encode_trial, ENCODERS + added, trials, folder, threads, threads == 1)
            for number, corpus in enumerate(also):
                other = prepare(root / f"corpus {number}", *corpus, vocab_size)
                contest(
                    f"encode, 1 of {cores} cores",
                    encode_trial,
                    FASTEST_ENCODERS + added,
                    trials,
                    other,
                    1,
                    False,
                )


if __name__ == "__main__":
    main()
