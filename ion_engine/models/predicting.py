"""A causal model's next-token distributions: after each run of ids in a tree, or step by step."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import torch

from ion_engine.runtime.errors import IonError

Run = tuple[int, ...]

# These take any attention mask and positions, so all branches of a tree can share one row. A model that
# ignored either, as one with ALiBi or recurrent layers does, would give wrong scores and no error.
TREE_MODELS = {
    *("gemma", "gemma2", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "mistral", "nanochat"),
    *("olmo2", "phi3", "qwen2", "qwen3", "smollm3"),
}
_LONGEST_MASK = 2**14  # ids; a mask has the square of this many entries
_CONTEXT_NAMES = ("max_position_embeddings", "max_seq_len", "sequence_len", "block_size")


class Tree(NamedTuple):
    """Each of `runs` follows `prefix`, which is not empty."""

    prefix: list[int]
    runs: Iterable[Run]


class _Row(NamedTuple):
    tree: int
    prefix: list[int]
    nodes: list[Run]  # sorted, so the empty run is first, and each run comes after its beginnings


class Predictor:
    """`model` is one of `transformers`, or a function from ids [rows, time] to logits [rows, time, ids]."""

    def __init__(self, model: Any, size: int, context_length: int | None, batch_size: int) -> None:
        if hasattr(model, "get_base_model") and not model.active_peft_config.is_prompt_learning:
            model = model.get_base_model()  # which holds the adapters
        self.model, self._batch_size, self._size = model, batch_size, size
        parameter = next(iter(getattr(model, "parameters", list)()), torch.zeros(()))
        self._device, self._dtype = parameter.device, parameter.dtype
        config: Any = getattr(model, "config", None)
        self._transformers = hasattr(config, "get_text_config")
        if self._transformers and (config.is_encoder_decoder or not model.can_generate()):
            raise IonError(f"{type(model).__name__} is not a causal language model.")
        self._takes_trees = (
            self._transformers
            and config.model_type in TREE_MODELS
            and config._attn_implementation in ("sdpa", "eager")
        )
        config = config.get_text_config() if self._transformers else config
        limits = (context_length, *(getattr(config, name, None) for name in _CONTEXT_NAMES))
        self.context_length: float = next(filter(None, limits), float("inf"))
        logits = self._logits([_Row(0, [0], [(), (0,)])])
        if logits.ndim != 3 or logits.shape[1] < 2:
            raise IonError("The model must give logits for each position: [batch, time, vocabulary].")
        self.width = logits.shape[-1]

    def distributions(self, trees: Sequence[Tree]) -> list[dict[Run, torch.Tensor]]:
        """For each tree, the log-probabilities of the next id after each run, and after its beginnings."""
        rows = []
        for index, (prefix, runs) in enumerate(trees):
            nodes = beginnings(runs)
            if (length := len(prefix) + max(map(len, nodes))) > self.context_length:
                raise IonError(
                    f"The text needs {length:,} tokens of context, but the model has {self.context_length:,}."
                )
            if self._takes_trees and len(prefix) <= _LONGEST_MASK:
                rows.append(_Row(index, prefix, nodes))
            else:
                tips = set(nodes) - {node[:-1] for node in nodes if node}
                rows += [_Row(index, prefix, beginnings([tip])) for tip in sorted(tips)]
        found: list[dict[Run, torch.Tensor]] = [{} for _ in trees]
        for at in range(0, len(rows), self._batch_size):
            batch = rows[at : at + self._batch_size]
            for (index, prefix, nodes), logits in zip(batch, self._logits(batch), strict=True):
                new = {node: place for place, node in enumerate(nodes) if node not in found[index]}
                places = [len(prefix) - 1 + place - self._width(batch) for place in new.values()]
                found[index].update(zip(new, self._normalized(logits[places]), strict=True))
        return found

    def steps(self, ids: list[int]) -> Iterator[torch.Tensor]:
        """The next id's log-probabilities, again each time the caller has appended to `ids`."""
        cache: dict[str, Any] = {}
        cached = 0
        options = {"logits_to_keep": 1} if self._takes_trees else {}
        while len(ids) <= self.context_length:
            if self._transformers:
                output = self._call(torch.tensor([ids[cached:]]), use_cache=True, **cache, **options)
                # `transformers` 4 has the second name.
                cache = {name: output[name] for name in output.keys() & {"cache", "past_key_values"}}
                cached = len(ids) if cache else 0
                yield self._normalized(output.logits[0, -1])
            else:
                yield self.distributions([Tree(ids, [()])])[0][()]

    @staticmethod
    def _width(rows: list[_Row]) -> int:
        return max(2, *(len(row.prefix) + len(row.nodes) - 1 for row in rows))  # nanochat refuses a single id

    def _logits(self, rows: list[_Row]) -> torch.Tensor:
        """Those of the last positions, or of all. Padding at a row's end needs no mask."""
        width = self._width(rows)
        ids = torch.zeros(len(rows), width, dtype=torch.long)
        for row, (_, prefix, nodes) in zip(ids, rows, strict=True):
            row[: len(prefix) + len(nodes) - 1] = torch.tensor([*prefix, *(node[-1] for node in nodes[1:])])
        options: dict[str, Any] = {"use_cache": False} if self._transformers else {}
        if self._takes_trees:
            first = min(len(row.prefix) for row in rows) - 1  # for a slice, torch would copy a frozen head
            options["logits_to_keep"] = torch.arange(first, width, device=self._device)
        if any(len(row.nodes) > len(row.nodes[-1]) + 1 for row in rows):
            options |= self._branching(rows, width)
        output = self._call(ids, **options)
        return torch.as_tensor(output[0] if type(output) is tuple else getattr(output, "logits", output))

    def _branching(self, rows: list[_Row], width: int) -> dict[str, Any]:
        """The positions and the mask with which each id sees only the prefix and its own run."""
        positions = torch.arange(width).repeat(len(rows), 1)
        seen = torch.ones(len(rows), width, width, dtype=torch.bool).tril()
        for index, (_, prefix, nodes) in enumerate(rows):
            places = {node: place for place, node in enumerate(nodes, len(prefix) - 1)}
            for node in nodes[1:]:
                positions[index, places[node]] = len(prefix) - 1 + len(node)
                seen[index, places[node], : places[node]] = seen[index, places[node[:-1]], : places[node]]
        positions, seen = positions.to(self._device), seen.to(self._device)

        def mask(window: int | None) -> torch.Tensor:
            near = seen & (positions[:, :, None] < positions[:, None] + window) if window else seen
            zeros = torch.zeros_like(near, dtype=self._dtype)
            return zeros.masked_fill_(~near, torch.finfo(self._dtype).min)[:, None]

        config = self.model.config
        if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
            masks: Any = {"full_attention": mask(None), "sliding_attention": mask(config.sliding_window)}
        else:
            masks = mask(config.sliding_window if config.model_type in ("mistral", "phi3") else None)
        return {"position_ids": positions, "attention_mask": masks}

    def _call(self, ids: torch.Tensor, **options: Any) -> Any:
        with torch.no_grad(), ExitStack() as afterwards:
            if getattr(self.model, "training", False):  # dropout would make the scores random
                self.model.eval()
                afterwards.callback(self.model.train)
            return self.model(ids.to(self._device), **options)

    def _normalized(self, logits: torch.Tensor) -> torch.Tensor:
        """A table may have spare rows. And a model may rule out every id after a run that it rules out."""
        logs = logits[..., : self._size].float().log_softmax(-1)
        return logs.nan_to_num_(nan=-torch.inf, neginf=-torch.inf)


def beginnings(runs: Iterable[Run]) -> list[Run]:
    return sorted({run[:length] for run in runs for length in range(len(run) + 1)})
