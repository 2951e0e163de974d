"""An extended task model beside its base, as in docs/extend.md.

    python benchmarks/extend.py BASE extended restaurants.test.jsonl.gz --llama-cpp path/to/llama.cpp

Each conversation of the source ends with a JSON reply that has a `name`. With stock `transformers`, this
counts the tokens of greedy replies and how many are the base's, also after each name is replaced by an
invented one. With llama.cpp's source, for its converter, it times `llama-server`.
"""

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

from transformers import AutoModelForCausalLM, AutoTokenizer

from ion_engine import Corpus

Chat = list[dict[str, str]]

KNOWN, INVENTED, SERVED, WARM_UP = 200, 100, 48, 48  # prompts
BATCH, MAX_TOKENS = 50, 100
DRAFTING = (
    "--spec-type ngram-mod --spec-ngram-mod-n-match 8 --spec-ngram-mod-n-min 1 --spec-ngram-mod-n-max 7"
)
ADJECTIVES = ("Copper", "Drunken", "Purple", "Rusty", "Wandering", "Little", "Jolly", "Painted")
NOUNS = ("Lantern", "Otter", "Thistle", "Barrel", "Walrus", "Pantry", "Compass", "Fig")
OWNERS = ("Zorbelli", "Kavindra", "Pellam", "Oshiro", "Brannigan", "Luméa", "Drexley", "Fandango")
NAMES = ("The {0} {1}", "{2}", "{2}'s", "{0} {1}", "Casa {2}", "The {1}", "{2} {1}")


def read_chats(source: str) -> dict[str, list[Chat]]:
    chats = [text.messages for text in Corpus(source)]
    return {"known names": chats[:KNOWN], "invented names": list(islice(renamed(chats[KNOWN:]), INVENTED))}


def renamed(chats: list[Chat]) -> Iterator[Chat]:
    draw = random.Random(0)
    for chat in chats:
        if (old := json.loads(chat[-1]["content"])["name"]) and old in chat[-2]["content"]:
            new = draw.choice(NAMES).format(*map(draw.choice, (ADJECTIVES, NOUNS, OWNERS)))
            yield [message | {"content": message["content"].replace(old, new)} for message in chat]


def greedy_replies(folder: str, chats: list[Chat], dtype: str = "auto") -> list[tuple[str, int]]:
    """Each reply, and its tokens with the end token."""
    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    model, replies = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype), []
    for start in range(0, len(chats), BATCH):
        prompts = [chat[:-1] for chat in chats[start : start + BATCH]]
        batch = tokenizer.apply_chat_template(
            prompts, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        written = model.generate(**batch, max_new_tokens=MAX_TOKENS, do_sample=False)
        for ids in written[:, batch["input_ids"].shape[1] :].tolist():
            end = [*ids, tokenizer.eos_token_id].index(tokenizer.eos_token_id)
            replies.append((tokenizer.decode(ids[:end]), end + 1))
    return replies


def print_agreement(name: str, chats: list[Chat], *models: list[tuple[str, int]]) -> None:
    """The base in float32 shows how many replies rounding alone changes."""
    for model, replies in zip(("base", "extended", "base in float32"), models, strict=True):
        texts, tokens = zip(*replies, strict=True)
        same = fmean(text == base for text, (base, _) in zip(texts, models[0], strict=True))
        right = fmean(text == chat[-1]["content"] for text, chat in zip(texts, chats, strict=True))
        print(
            f"{name}, {model}: {fmean(tokens):.1f} tokens a reply, {same:.1%} the base's, {right:.1%} right"
        )


def convert(folder: str, llama_cpp: Path, gguf: Path) -> Path:
    command = [
        sys.executable,
        llama_cpp / "convert_hf_to_gguf.py",
        folder,
        "--outtype",
        "q8_0",
        "--outfile",
        gguf,
    ]
    subprocess.run(command, check=True, capture_output=True)
    return gguf


def ask(port: int, chat: Chat) -> str:
    body = {"messages": chat[:-1], "temperature": 0, "max_tokens": MAX_TOKENS}
    request = Request(f"http://127.0.0.1:{port}/v1/chat/completions", json.dumps(body).encode())
    with build_opener(ProxyHandler({})).open(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]


@contextmanager
def serving(gguf: Path, slots: int, options: str, first: Chat) -> Iterator[int]:
    """The server's port, once it has answered `first`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options += f" --host 127.0.0.1 --port {port} -np {slots} -c {256 * slots} --cache-ram 0 --log-disable"
    with subprocess.Popen(["llama-server", "-m", gguf, *options.split()]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):
                    ask(port, first)
                    break
                time.sleep(0.5)
            yield port
        finally:
            server.terminate()


def served(gguf: Path, slots: int, options: str, chats: list[Chat]) -> tuple[float, list[str]]:
    """The replies in a second, and what they are. Drafting learns from a warm-up."""
    with serving(gguf, slots, options, chats[-1]) as port, ThreadPoolExecutor(slots) as pool:
        list(pool.map(ask, [port] * WARM_UP, chats[SERVED:]))
        started = time.perf_counter()
        replies = list(pool.map(ask, [port] * SERVED, chats))
        return SERVED / (time.perf_counter() - started), replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("base", "extended", "source"):
        parser.add_argument(name)
    parser.add_argument("--llama-cpp", type=Path, help="the folder of llama.cpp's source")
    options = parser.parse_args()
    folders, groups = (options.base, options.extended), read_chats(options.source)
    for name, chats in groups.items():
        written = (greedy_replies(folder, chats) for folder in folders)
        print_agreement(name, chats, *written, greedy_replies(options.base, chats, "float32"))
    if not options.llama_cpp:
        return
    with TemporaryDirectory() as work:
        base, extended = (
            convert(folder, options.llama_cpp, Path(work, f"{at}.gguf")) for at, folder in enumerate(folders)
        )
        rivals = {"base": (base, ""), "base with drafting": (base, DRAFTING), "extended": (extended, "")}
        for slots in (1, 8):
            results = {
                name: served(gguf, slots, flags, groups["known names"])
                for name, (gguf, flags) in rivals.items()
            }
            for name, (speed, replies) in results.items():
                same = sum(map(str.__eq__, replies, results["base"][1]))
                print(f"{slots} slots, {name}: {speed:.2f} replies a second, {same} of {SERVED} the base's")


if __name__ == "__main__":
    main()
