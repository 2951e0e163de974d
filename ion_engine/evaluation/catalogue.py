"""A vocabulary to search and sort."""

from collections.abc import Iterable

import numpy as np

from ion_engine.evaluation import Usage, usage
from ion_engine.evaluation.inventory import classes_of
from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.events import Job


class Catalogue:
    """Until `measure` has run, nothing is known of use, and those orders fall back on the id."""

    def __init__(self, tokenizer: BaseTokenizer) -> None:
        self.tokenizer = tokenizer
        self.names = [tokenizer.id_to_token(id) for id in range(tokenizer.vocab_size)]
        self.classes = classes_of(tokenizer)
        self.usage: Usage | None = None
        self._folded = [name.casefold() for name in self.names]

    def measure(self, texts: Iterable[str], job: Job) -> None:
        self.usage = usage(self.tokenizer, texts, cancel=job.cancel)

    def find(self, query: str = "", token_class: str | None = None, order: str = "id") -> np.ndarray:
        """The ids of the tokens that hold `query` in any letter case. `#12` puts id 12 first.

        `order` is "id" or, greatest first, "tokens saved", "uses" or "length".
        """
        query = query.casefold()
        wanted_id = int(query[1:]) if query[:1] == "#" and query[1:].isdecimal() and len(query) < 12 else None
        matches = [
            id
            for id, (name, kind) in enumerate(zip(self._folded, self.classes, strict=True))
            if (query in name or id == wanted_id) and token_class in (None, kind)
        ]
        ids = np.array(matches, np.int64)
        if order == "length":
            keys = np.array([len(self.names[id]) for id in matches], np.int64)
        elif order == "id" or self.usage is None:
            keys = -ids
        else:
            keys = (self.usage.counts if order == "uses" else self.usage.saved)[ids]
        return ids[np.lexsort((-keys, ids != wanted_id))]
