"""Training on Hugging Face `tokenizers`. This runs in the child process that training.py starts."""

import os
import pickle
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import orjson
from tokenizers import Tokenizer, models, trainers

from ion_engine.families import superbpe
from ion_engine.families.recipes import CONTINUATION, END_OF_WORD, LINE_RULE, RECIPES, UNKNOWN, Recipe
from ion_engine.families.spelling import Marks
from ion_engine.interface.byte_level import BYTE_CHARACTERS
from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats.v2.rule import Rules

SPECIALS = list(DEFAULT_SPECIALS)

# The share of SuperBPE's vocabulary that its first stage learns, inside words.
SUBWORD_SHARE = 0.5
# The library's trainer is quadratic in the length of a word, and to the second stage a run is a word.
_LONGEST_RUN = 2048
_MAX_SUBWORDS = sys.maxunicode - superbpe.FIRST_CODE

Model = dict[str, Any]


def fit(family: str, texts: list[str], size: int, limits: Rules) -> bytes:
    """The tokenizer.json of `family`, with at most `size` tokens."""
    recipe = RECIPES[family]
    # The trainers reserve memory by the size asked for, and no text yields more tokens than this.
    size = min(size, 8 * sum(map(len, texts)) + 1024)
    if family == "superbpe":
        return _superbpe(texts, size, limits)
    if family == "byte":
        model = _byte_level([], size)
    elif family == "bpe":
        model = _byte_level(texts, size)
    elif recipe.model == "WordLevel":
        trainer = trainers.WordLevelTrainer(vocab_size=size, special_tokens=SPECIALS, show_progress=False)
        model = _trained(recipe, models.WordLevel(unk_token=UNKNOWN), trainer, texts)
    elif recipe.model == "Unigram":
        model = _unigram(recipe, texts, size)
    else:
        model = _marked(recipe, texts, size)
    tokenizer = _assembled(recipe, model)
    tokenizer.add_special_tokens(SPECIALS)
    return tokenizer.to_str().encode()


def _assembled(recipe: Recipe, model: Model) -> Tokenizer:
    return Tokenizer.from_buffer(orjson.dumps(recipe.pipeline() | {"model": model}))


def _trained(recipe: Recipe, model: Any, trainer: Any, texts: list[str]) -> Model:
    tokenizer = _assembled(recipe, {"type": "BPE", "vocab": {}, "merges": []})
    tokenizer.model = model
    tokenizer.train_from_iterator(texts, trainer)
    return orjson.loads(tokenizer.to_str())["model"]


def _byte_level(texts: list[str], size: int, recipe: Recipe = RECIPES["bpe"]) -> Model:
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIALS, initial_alphabet=BYTE_CHARACTERS, show_progress=False
    )
    return _trained(recipe, models.BPE(), trainer, texts)


def _marked(recipe: Recipe, texts: list[str], size: int) -> Model:
    """BPE with an end-of-word suffix, or WordPiece: each character has a bare and a marked form."""
    alphabet = _commonest_characters(texts, (size - len(SPECIALS)) // 2)
    if recipe.model == "BPE":
        model, kind = models.BPE(unk_token=UNKNOWN, end_of_word_suffix=END_OF_WORD), trainers.BpeTrainer
        mark, marked = {"end_of_word_suffix": END_OF_WORD}, [letter + END_OF_WORD for letter in alphabet]
    else:
        model, kind = models.WordPiece(unk_token=UNKNOWN), trainers.WordPieceTrainer  # type: ignore[assignment]
        mark, marked = {}, [CONTINUATION + letter for letter in alphabet]
    # Left alone, the trainer numbers the marked forms in hash order, and breaks ties between merges by
    # number. Seeding them as special tokens fixes their ids; only the model is kept, so they are not special.
    trainer = kind(
        vocab_size=size,
        special_tokens=SPECIALS + marked,
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
        **mark,  # type: ignore[arg-type]
    )
    return _trained(recipe, model, trainer, texts)


def _commonest_characters(texts: list[str], limit: int) -> list[str]:
    characters = sorted(letter for letter in set().union(*texts) if not letter.isspace())
    if len(characters) <= limit:
        return characters
    counts = Counter(letter for text in texts for letter in text)
    return sorted(characters, key=lambda letter: -counts[letter])[:limit]


def _unigram(recipe: Recipe, texts: list[str], size: int) -> Model:
    needed = len(set(" ").union(*texts)) + len(SPECIALS)
    if size <= needed:
        raise IonError(f"unigram keeps every character of the corpus, so it needs over {needed:,} tokens.")
    trainer = trainers.UnigramTrainer(
        vocab_size=size, special_tokens=SPECIALS, unk_token=UNKNOWN, show_progress=False
    )
    return _trained(recipe, models.Unigram(), trainer, texts)


def _superbpe(texts: list[str], size: int, limits: Rules) -> bytes:
    recipe = superbpe.first_stage(limits.digits)
    subwords = _byte_level(texts, min(int(size * SUBWORD_SHARE), _MAX_SUBWORDS), recipe)
    names = {superbpe.FIRST_CODE + id: token for token, id in subwords["vocab"].items()}
    runs = set(map(chr, names))

    @cache
    def is_allowed(run: str) -> bool:
        # Unlike ion's, a token of BPE may hold part of a character.
        text = Marks(byte_level=True).bytes_of(run.translate(names)).decode(errors="replace")
        return not limits.fault(text.encode(), "phrase")

    # Two merges may spell one token, or one that is not allowed, so learn spare ones to fill the vocabulary.
    trainer = trainers.BpeTrainer(
        vocab_size=size + size // 10, initial_alphabet=list(runs), show_progress=False
    )
    second = Tokenizer(models.BPE())
    second.train_from_iterator(list(_runs(_assembled(recipe, subwords), texts, is_allowed)), trainer)
    tokens = set(names.values())
    merges = []
    for left, right in orjson.loads(second.to_str())["model"]["merges"]:
        token = (left + right).translate(names)
        if (
            len(tokens) < size
            and {left, right} <= runs
            and token not in SPECIALS
            and is_allowed(left + right)
        ):
            merges.append((left, right))
            runs.add(left + right)
            tokens.add(token)
    return superbpe.stored(subwords, merges, limits.digits)


def _runs(subwords: Tokenizer, texts: list[str], is_allowed: Callable[[str], bool]) -> Iterator[str]:
    """The first stage's ids as characters, cut between each two that may not be one token."""
    for text in texts:
        lines = subwords.encode_batch_fast(re.findall(LINE_RULE, text))
        ids = superbpe.as_characters(id for line in lines for id in line.ids)
        cuts = (at for at in range(1, len(ids)) if not is_allowed(ids[at - 1 : at + 1]))
        for start, end in pairwise([0, *cuts, len(ids)]):
            yield from (ids[at : min(at + _LONGEST_RUN, end)] for at in range(start, end, _LONGEST_RUN))


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def main() -> None:
    """Read a request and then texts from standard input; write the result, or the IonError, to the output."""
    source = sys.stdin.buffer
    parent, family, size, limits = pickle.load(source)
    if os.name == "posix":
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    texts = list(iter(lambda: pickle.load(source), None))
    started = time.perf_counter()
    try:
        answer: object = fit(family, texts, size, limits), time.perf_counter() - started
    except IonError as error:
        answer = error
    pickle.dump(answer, sys.stdout.buffer)
