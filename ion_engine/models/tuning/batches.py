"""Which examples each step of tuning gets."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from itertools import count, islice

from ion_engine.building.extending.extension import Extension
from ion_engine.building.extending.texts import passages
from ion_engine.corpus import Conversation
from ion_engine.corpus.conversations import Message
from ion_engine.corpus.split import blocks
from ion_engine.corpus.values import spelled
from ion_engine.models.loading import Model, context_length
from ion_engine.models.scoring import Row, length_of
from ion_engine.models.tuning.examples import Encoding, encodings, shortened
from ion_engine.models.tuning.texts import replies_in, with_messages
from ion_engine.runtime.text import batched

MAX_PASSES = 4  # over the corpus: more would learn it by heart
SAMPLED_ROWS, SAMPLED_REPLIES, FITTED_REPLIES = 24, 150, 600
_CAPITALISED = re.compile(r"\b[A-Z][a-z]+\b")
_CHARACTERS_PER_TOKEN = 4
_CPU_SIZES, _GPU_SIZES = (512, 256), (4096, 1024)  # tokens in a step, and at most in an example
_SORTED_STEPS = 8  # steps whose examples are sorted by length together, so that little padding is needed


def _units_of(texts: Sequence[str], encoding: Encoding, length: int) -> list[tuple[str, int]]:
    """Each reply, as its conversation and its place, and each block of about `length / 2` tokens, with 0."""
    units: list[tuple[str, int]] = []
    for text in texts:
        if encoding.prompts.chat_template and (replies := replies_in(text)):
            units += [(text, at) for at in replies]
        else:
            plain, size = passages([text], replies_only=False), length // 2 * _CHARACTERS_PER_TOKEN
            units += [(block, 0) for each in plain for block in blocks(each, size) if block.strip()]
    return units


def _shuffled_rows(
    encoding: Encoding, units: Sequence[tuple[str, int]], length: int, seed: int, renaming: bool
) -> Iterator[Row]:
    """The `units` again and again, in an order that is the same for each `seed`.

    The model is given a random start of each document. With `renaming`, half of the replies get other names.
    """
    words = sorted(re.findall("[A-Z][a-z]{3,}", " ".join(encoding.prompts.get_vocab()))) if renaming else []
    for number in count(seed):
        draw = random.Random(number)
        for text, at in draw.sample(units, len(units)):
            if isinstance(text, Conversation):
                messages = text.messages[: at + 1]
                if words and draw.random() < 0.5:
                    messages = renamed(messages, words, draw)
                row = encoding.row(with_messages(text, messages))
            else:
                row = encoding.row(text, draw.random() / 2)
            yield shortened(row, length)


def renamed(messages: list[Message], words: list[str], draw: random.Random) -> list[Message]:
    """With random `words` in place of some capitalised ones that the reply copies from the prompt.

    A corpus may have few names, and the student must go on copying new ones as its teacher does.
    """
    prompt, reply = spelled(messages[:-1]), spelled(messages[-1:])
    names = {}
    for name in sorted(set(_CAPITALISED.findall(prompt)).intersection(_CAPITALISED.findall(reply))):
        first, second = draw.choices(words, k=2)
        if draw.random() < 0.5:
            names[name] = first + draw.choice(["", second[1:5], f" {second}"])
    texts = (_CAPITALISED.sub(lambda match: names.get(match[0], match[0]), each) for each in (prompt, reply))
    return [message for text in texts for message in json.loads(text)]


def sample_rows(
    model: Model, encoding: Encoding, texts: Sequence[str], count: int, *, renaming: bool = False
) -> list[Row]:
    """Up to `count` examples from all over `texts`."""
    length = context_length(model, _CPU_SIZES[1])
    units = _units_of(texts[:: len(texts) // 1000 + 1], encoding, length)
    some = islice(_shuffled_rows(encoding, units, length, 0, renaming), min(len(units), count))
    return [row for row in some if row.scored]


def steps_of(model: Model, extension: Extension, seed: int) -> Iterator[tuple[list[Row], float]]:
    """The rows of each step, and how many times the corpus has been read by its end."""
    size, length = _CPU_SIZES if model.device.type == "cpu" else _GPU_SIZES
    length, context = context_length(model, length), context_length(model, 2**20)
    _, encoding = encodings(extension)
    units = _units_of(extension.training, encoding, length)
    corpus, read = _shuffled_rows(encoding, units, length, seed, extension.sure), 0
    while True:
        rows: list[Row] = []
        tokens = 0
        while tokens < _SORTED_STEPS * size and len(rows) < len(units):
            row = next(corpus)
            if not encoding.write_only:  # it reads phrases in prompts too
                row = Row(row.given[:1], [*row.given[1:], *row.scored])
            rows.append(_within(row, extension, context))
            tokens += length_of(row)
        batches = list(batched(sorted((row for row in rows if row.scored), key=length_of), size, length_of))
        for batch in batches[::2] + batches[1::2]:  # short and long ones mixed
            read += len(batch)
            yield batch, read / len(units)


def _within(row: Row, extension: Extension, context: int) -> Row:
    """As much of `row` as the teacher can read, with each phrase spelled as its parts."""
    room = context - len(row.given)
    for at, id in enumerate(row.scored):
        if (room := room - len(extension.parts.get(id, (id,)))) < 0:
            return Row(row.given, row.scored[:at])
    return row
