"""vocab.json and merges.txt, the two files in which a BPE is published."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ion_engine.families.reference import Pair
from ion_engine.interface.pretrained import read_text
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath

VOCAB_FILE = "vocab.json"
MERGES_FILE = "merges.txt"
ADDED_FILE = "added_tokens.json"
MAX_UNUSED_IDS = 2**18


def read_merges(path: StrPath) -> list[str]:
    # Only this header is a comment: "# #" is a merge.
    return [line for line in read_text(path).split("\n") if line.strip() and not line.startswith("#version:")]


def check_ids(ids: Collection[int], name: str) -> None:
    """`tokenizers` lists every unused id as it saves, and aborts the process if memory runs out."""
    if max(ids, default=0) > len(ids) + MAX_UNUSED_IDS:
        raise IonError(f"{name} has the id {max(ids):,}, far above its number of tokens, {len(ids):,}.")


def checked_merges(vocab: Mapping[str, int], merges: Iterable[str | Sequence[str]]) -> list[Pair]:
    """Merges written as "a b" or as pairs, as pairs whose parts and result are all in a sound `vocab`."""
    if not isinstance(vocab, Mapping) or not all(type(id) is int and id >= 0 for id in vocab.values()):
        raise IonError("A vocabulary maps each token to a whole number from 0 up.")
    if len(set(vocab.values())) < len(vocab):
        raise IonError("Two tokens of the vocabulary have the same id.")
    check_ids(vocab.values(), "The vocabulary")
    if isinstance(merges, str) or not isinstance(merges, Iterable):
        raise IonError("The merges must be a list.")
    pairs = []
    for number, merge in enumerate(merges, 1):
        match merge.split() if isinstance(merge, str) else merge:
            case (str(left), str(right)):
                pairs.append((left, right))
            case _:
                raise IonError(f"Merge {number} is not two tokens: {merge!r:.60}.")
        for token in (left, right, left + right):
            if token not in vocab:
                raise IonError(f"Merge {number} needs the token {token!r}, which is not in the vocabulary.")
    return pairs
