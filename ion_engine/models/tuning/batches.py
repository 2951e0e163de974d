"""Which examples each step of tuning gets."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice

from ion_engine.building.extending.extension import Extension
from ion_engine.building.extending.texts import passages
from ion_engine.corpus import Conversation
from ion_engine.corpus.split import blocks
from ion_engine.models.loading import Model, context_length
from ion_engine.models.scoring import Row, length_of
from ion_engine.models.tuning.examples import Encoding, encodings, shortened
from ion_engine.models.tuning.texts import replies_in, with_messages

MAX_PASSES = 4  # over the corpus: more would learn it by heart
OWN_SHARE = 0.2  # of the tokens are the base's own replies
SAMPLED_ROWS = 24
_CHARACTERS_PER_TOKEN = 4
_CPU_SIZES, _GPU_SIZES = (512, 256), (4096, 1024)  # tokens in a step, and at most in an example
_SORTED_STEPS = 8  # steps whose examples are sorted by length together, so that little padding is needed


def _units_of(texts: Sequence[str], chat: bool, length: int) -> list[tuple[str, int]]:
    """Each reply, as its conversation and its place, and each block of about `length` tokens, with 0."""
    units: list[tuple[str, int]] = []
    for text in texts:
        if chat and (replies := replies_in(text)):
            units += [(text, at) for at in replies]
        else:
            plain, size = passages([text], replies_only=False), length * _CHARACTERS_PER_TOKEN
            units += [(block, 0) for each in plain for block in blocks(each, size) if block.strip()]
    return units


def _shuffled_rows(
    encoding: Encoding, units: Sequence[tuple[str, int]], length: int, seed: int
) -> Iterator[Row]:
    """The `units` again and again, in an order that is the same for each `seed`.

    A write-only model is given a random start of each document. Any other is scored on prompts too.
    """
    for number in count(seed):
        draw = random.Random(number)
        for text, at in draw.sample(units, len(units)):
            if isinstance(text, Conversation):
                row = encoding.row(with_messages(text, text.messages[: at + 1]))
            else:
                row = encoding.row(text, draw.random() / 2)
            given, scored = shortened(row, length)
            yield Row(given, scored) if encoding.write_only else Row(given[:1], [*given[1:], *scored])


def sample_rows(base: Model, extension: Extension, own_replies: Sequence[str]) -> list[Row]:
    """A little of the corpus and of the base's replies, in the base's ids."""
    encoding, _ = encodings(extension)
    length = context_length(base, _CPU_SIZES[1])
    chat, rows = bool(extension.base.chat_template), []
    for texts in filter(None, (extension.training, own_replies)):
        units = _units_of(texts[:: len(texts) // 200 + 1], chat, length // 2)
        some = islice(_shuffled_rows(encoding, units, length, 0), min(len(units), SAMPLED_ROWS))
        rows += [row for row in some if row.scored]
    return rows


def steps_of(
    model: Model, extension: Extension, own_replies: Sequence[str], seed: int
) -> Iterator[tuple[list[Row], float]]:
    """The rows of each step, and how many times the corpus has been read by its end."""
    size, length = _CPU_SIZES if model.device.type == "cpu" else _GPU_SIZES
    length, context = context_length(model, length), context_length(model, 2**20)
    _, encoding = encodings(extension)
    chat = bool(extension.tokenizer.chat_template)
    units, own_units = (_units_of(texts, chat, length // 2) for texts in (extension.training, own_replies))
    corpus, own = (_shuffled_rows(encoding, each, length, seed) for each in (units, own_units))
    read = own_tokens = tokens = 0
    while True:
        rows, limit, start = [], tokens + _SORTED_STEPS * size, read
        while tokens < limit and read - start < len(units):
            if own_units and own_tokens < OWN_SHARE * tokens:
                row = _within(next(own), extension, context)
                own_tokens += length_of(row)
            else:
                row = _within(next(corpus), extension, context)
                read += 1
            rows.append(row)
            tokens += length_of(row)
        batches = _of_like_lengths([row for row in rows if row.scored], size)
        for number, batch in enumerate(batches, 1):
            yield batch, (start + (read - start) * number / len(batches)) / len(units)


def _of_like_lengths(rows: list[Row], size: int) -> list[list[Row]]:
    """Batches of about `size` tokens, in an order that mixes short and long."""
    total, seen = sum(map(length_of, rows)), 0
    wanted, numbered = max(1, round(total / size)), defaultdict(list)
    for row in sorted(rows, key=length_of):
        seen += length_of(row)
        numbered[(seen - 1) * wanted // total].append(row)
    batches = list(numbered.values())
    return batches[::2] + batches[1::2]


def _within(row: Row, extension: Extension, context: int) -> Row:
    """As much of `row` as the teacher can read, with each phrase spelled as its parts."""
    room = context - len(row.given)
    for at, id in enumerate(row.scored):
        if (room := room - len(extension.parts.get(id, (id,)))) < 0:
            return Row(row.given, row.scored[:at])
    return row
