"""Which vocabulary size suits a model and a corpus.

`survey` is the slow half, and depends on the corpus alone. `advise` is arithmetic, so the app can follow
the model's shape as it is typed.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ion_engine.building.review import ENOUGH_USES
from ion_engine.building.settings import Settings
from ion_engine.evaluation.sizes import Excerpt, sweep
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Event, Job
from ion_engine.runtime.text import byte_size

if TYPE_CHECKING:
    import numpy as np


SIZES = tuple(2**power for power in range(10, 18))
SURVEYED_BYTES = 2**25
RARE_SHARE = 0.05  # of the tokens, which may have fewer than `ENOUGH_USES`
# Near the cheapest size, compute hardly changes. The smaller sizes there use each token more often.
COMPUTE_TOLERANCE = 0.01
# Below this, even the tiniest models in trials got worse, however little they read.
LEAST_SIZE = 4096
_MAX_DIMENSION = 2**24
_MIN_PARAMETERS, _MAX_PARAMETERS = 10**5, 10**13
# The usual shape. GPT-2 and nanochat are 64 times as wide as they are deep.
_WIDTH_PER_LAYER = 64


@dataclass(frozen=True)
class Model:
    """A decoder with the usual blocks: attention, and a feed-forward layer four times as wide.

    With a `budget` of parameters, the shape is only a first guess: it depends on the vocabulary's size.
    """

    width: int = 768
    depth: int = 12
    context: int = 1024
    tied: bool = False
    budget: int | None = None

    def __post_init__(self) -> None:
        for name in ("width", "depth", "context"):
            if not 1 <= getattr(self, name) <= _MAX_DIMENSION:
                raise IonError(Setting(name), f" must be from 1 to {_MAX_DIMENSION:,}.")

    @classmethod
    def with_parameters(cls, count: int, *, context: int = 1024, tied: bool = False) -> Model:
        """A model of the usual shape with about `count` parameters, those of its embeddings included.

        >>> Model.with_parameters(124_000_000, tied=True).fitted(50_257)
        Model(width=768, depth=12, context=1024, tied=True, budget=124000000)
        """
        if not _MIN_PARAMETERS <= count <= _MAX_PARAMETERS:
            raise IonError(
                Setting("parameters"), f" must be from 100k to 10,000B, as in 100M, not {count:,}."
            )
        return cls(context=context, tied=tied, budget=count).fitted(LEAST_SIZE)

    def fitted(self, size: int) -> Model:
        """The usual shape that spends the budget, if there is one, with a vocabulary of `size`."""
        if (budget := self.budget) is None:
            return self
        rows = size * (1 if self.tied else 2)

        def width(depth: int) -> float:
            """The root of 12 × depth × width² + rows × width = budget."""
            return (math.sqrt(rows**2 + 48 * depth * budget) - rows) / (24 * depth)

        depth = min(range(1, 1000), key=lambda depth: abs(width(depth) - _WIDTH_PER_LAYER * depth))
        return replace(self, width=max(round(width(depth) / 8), 1) * 8, depth=depth)

    def parameters(self, size: int) -> int:
        return self.block_parameters + self.embedding_parameters(size)

    @property
    def block_parameters(self) -> int:
        return 12 * self.width**2 * self.depth

    def embedding_parameters(self, size: int) -> int:
        return size * self.width * (1 if self.tied else 2)

    def flops_per_token(self, size: int) -> int:
        """In training. The input embedding is only a look-up, so tying saves no compute."""
        attention = 12 * self.depth * self.context * self.width  # as PaLM and nanochat count it
        return 6 * (self.block_parameters + size * self.width) + attention


@dataclass(frozen=True)
class Surveyed(Event):
    """A build of `size` tokens, measured on held-out text.

    `uses_per_byte` has an entry for each learnt token. `filled` is false if a larger size was asked for.
    """

    size: int
    filled: bool
    bytes_per_token: float
    words_per_token: float
    uses_per_byte: np.ndarray = field(repr=False, compare=False)
    corpus_bytes: int
    sampled: bool


@dataclass(frozen=True)
class Estimate:
    """`rare_share` is of the learnt tokens: the bytes and the special tokens are there at any size."""

    size: int
    bytes_per_token: float
    parameters: int
    embedding_parameters: int
    embedding_share: float
    words_in_context: int
    flops_per_byte: float
    rare_tokens: int
    rare_share: float

    @property
    def too_large(self) -> bool:
        return self.rare_share > RARE_SHARE


@dataclass(frozen=True)
class Advice:
    model: Model
    training_bytes: int
    estimates: list[Estimate]
    recommended: int
    reason: str
    warnings: list[str]
    phrase_weight: float  # these two are a build's defaults at the recommended size, which follow trials
    min_phrase_freq: int

    def to_dict(self) -> dict[str, Any]:
        return {"version": 1, **asdict(self)}


def sizes_to_try(settings: Settings, own: int | None) -> list[int]:
    return sorted({size for size in (*SIZES, own or 0) if size > settings.min_vocab})


def survey(texts: Iterable[str], settings: Settings, sizes: Sequence[int], job: Job) -> list[Surveyed]:
    """Measure each size, until one is not filled. `job` hears of each.

    One build, on nine tenths of an even sample, is cut down to each size: its ids are in order of worth.
    """
    from ion_engine.building.iterating import token_uses
    from ion_engine.building.pipeline import read_sample
    from ion_engine.corpus.split import hold_out

    settings = replace(settings, take_needed=False, max_vocab=sizes[-1]).for_corpus(texts)
    excerpt = Excerpt.of(read_sample(texts, settings, job), SURVEYED_BYTES, texts)
    train, held_out = hold_out(excerpt.texts)
    [(largest, _, _)] = sweep(train, settings, sizes[-1:], job)
    held_bytes, words = byte_size(held_out), sum(len(text.split()) for text in held_out)
    # A model learns little from seeing the same use of a token again, so a mix's repeats count once.
    distinct = list(dict.fromkeys(excerpt.texts)) if settings.repeats > 1 else excerpt.texts
    found: list[Surveyed] = []
    for size in sizes:
        tokenizer = largest.truncated(size)
        tokens = max(sum(map(len, tokenizer.encode_batch(held_out))), 1)
        found.append(
            Surveyed(
                tokenizer.vocab_size,
                tokenizer.vocab_size == size,
                held_bytes / tokens,
                words / tokens,
                token_uses(tokenizer, distinct, job)[tokenizer.vocabulary.fixed :] / byte_size(distinct),
                excerpt.corpus_bytes,
                not excerpt.whole,
            )
        )
        job.emit(found[-1])
        if size >= largest.vocab_size:
            break
    return found


def advise(
    surveyed: Sequence[Surveyed], model: Model, training_bytes: int | None = None, size: int | None = None
) -> Advice:
    """`training_bytes` is how much such text the model will see, if not the corpus once.

    `size` is one that the user has in mind, to be warned about.
    """
    training_bytes = training_bytes or surveyed[0].corpus_bytes
    # With a budget, a larger vocabulary leaves a smaller model, which may then suit a smaller vocabulary.
    for tried in reversed(surveyed):
        model = model.fitted(tried.size)
        estimates, suited, why = _choose(surveyed, model, training_bytes)
        if suited >= tried.size:
            break
    if suited > tried.size:
        why = "the embeddings of more would leave too few of the parameters for the layers"
    warnings = [
        f"Too little text for a model to learn {one.size:,} tokens: "
        f"{one.rare_share:.0%} occur under {ENOUGH_USES} times."
        for one in estimates
        if one.too_large and one.size == min(size or 0, estimates[-1].size)
    ]
    if not (last := surveyed[-1]).filled:
        text = "sample" if last.sampled else "corpus"
        warnings.append(f"The {text} has enough text for only {last.size:,} tokens.")
    if training_bytes > 10 * min(last.corpus_bytes, SURVEYED_BYTES):
        warnings.append("Built from more text, the large sizes would do better than they do here.")
    reason, build = f"Use {tried.size:,} tokens: {why}.", Settings(max_vocab=tried.size)
    tuning = build.weight_of_phrases, build.min_phrase_freq
    return Advice(model, training_bytes, estimates, tried.size, reason, warnings, *tuning)


def _choose(
    surveyed: Sequence[Surveyed], model: Model, training_bytes: int
) -> tuple[list[Estimate], int, str]:
    """The estimates for a model of this very shape, the size that suits it, and why."""
    estimates = list(_estimates(surveyed, model, training_bytes))
    sensible = [one for one in estimates if one.size >= LEAST_SIZE] or estimates[-1:]
    least = min(one.flops_per_byte for one in sensible)
    cheap = next(one for one in sensible if one.flops_per_byte <= least * (1 + COMPUTE_TOLERANCE))
    learnable = [one for one in sensible if one.size <= cheap.size and not one.too_large]
    chosen = learnable[-1] if learnable else sensible[0]
    if chosen.size < LEAST_SIZE:
        why = "it is the most that the corpus fills"
    elif not learnable:
        why = f"{chosen.rare_share:.0%} of them are rare in this text, but smaller sizes gave worse models"
    elif chosen is cheap is sensible[0]:
        why = "more would save little compute or none, and smaller sizes gave worse models"
    elif chosen is cheap:
        why = f"it is the smallest size within {COMPUTE_TOLERANCE:.0%} of the least compute per byte"
        why += ", and the text is enough to learn it"
    else:
        following = estimates[estimates.index(chosen) + 1]
        why = f"at {following.size:,}, {following.rare_share:.0%} of the tokens are too rare to learn"
        why += f", though with more text this model would suit {cheap.size:,}"
    return estimates, chosen.size, why


def _estimates(surveyed: Sequence[Surveyed], model: Model, training_bytes: int) -> Iterator[Estimate]:
    rare = 0
    for one in surveyed:
        # By chance a size may have a few tokens that longer ones hide. But more tokens for the same text
        # cannot truly mean fewer rare ones.
        rare = max(rare, int(((one.uses_per_byte * training_bytes).round() < ENOUGH_USES).sum()))
        parameters, embeddings = model.parameters(one.size), model.embedding_parameters(one.size)
        yield Estimate(
            one.size,
            one.bytes_per_token,
            parameters,
            embeddings,
            embeddings / parameters,
            round(model.context * one.words_per_token),
            model.flops_per_token(one.size) / one.bytes_per_token,
            rare,
            rare / max(len(one.uses_per_byte), 1),
        )
