"""Where to cut the ids of a context and its continuation, when one token may hold some of each."""

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError


def split_continuation(
    tokenizer: BaseTokenizer, context: str, continuation: str, *, allow_special: bool = False
) -> tuple[list[int], list[int]]:
    """Two lists that join to the ids of `context + continuation`: those to give, and those to score.

    The first is as long as can be without passing the end of `context`. The second is never empty.
    If ` of the` is a token, `one of` and ` the` give the ids of `one`, and the id of ` of the`.
    """
    ids, spans = tokenizer._ids_and_spans(context + continuation, allow_special)
    if not ids:
        raise IonError("There is nothing to score: the context and the continuation give no tokens.")
    cut = next((at for at, (_, end) in enumerate(spans) if end > len(context)), len(ids) - 1)
    return ids[:cut], ids[cut:]
