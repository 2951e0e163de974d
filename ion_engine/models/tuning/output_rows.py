"""Making a model write the phrases that it is sure of, without changing any of its decisions.

Where the model would write `",` and then `"area":`, the phrase for both takes over the logit of `",` exactly.
So it wins just where `",` did. The token `",` itself, and other phrases that start with it, fall far below.
Each of these rows is its first token's row plus a term, which is fitted to the states of one pass.
"""

from collections.abc import Mapping, Sequence

import torch

from ion_engine.models.loading import Model
from ion_engine.models.scoring import Row, predictions
from ion_engine.models.tuning.examples import spelled
from ion_engine.runtime.events import Job

MARGIN = 8.0  # by which a wrong token's logit stays under the best
_MARGIN_WEIGHT, _DECAY = 0.1, 0.001
_SPELLED_EVERY = 5  # rows: the model may write a phrase as its parts, and must then go on rightly


def fit_output_rows(
    model: Model, parts: Mapping[int, list[int]], rows: Sequence[Row], scale: float, job: Job
) -> None:
    """The right token at each place in `rows` is the longest that fits. `scale` is the head's."""
    longest_first = sorted(parts.items(), key=lambda item: -len(item[1]))
    spellings = dict(longest_first) | {each[0]: each[:1] for each in parts.values()}
    ids, firsts = list(spellings), [each[0] for each in spellings.values()]
    rows = [*rows, *(Row(given, spelled(scored, parts)) for given, scored in rows[::_SPELLED_EVERY])]
    found, wanted = [], []
    for row, logits, states in predictions(model, rows, job):
        found.append((states, logits[:, : min(parts)].amax(1, keepdim=True) - logits[:, firsts]))
        for at in range(len(row.scored)):
            rest = spelled(row.scored[at:], parts)
            right = next((id for id, each in spellings.items() if rest[: len(each)] == each), -1)
            wanted.append((right, rest[0]))
    states, gaps = map(torch.cat, zip(*found, strict=True))
    is_right, starts_right = (torch.tensor(wanted)[..., None] == torch.tensor([ids, firsts])).unbind(1)
    ceilings = torch.where(starts_right.to(model.device), -MARGIN, (gaps - MARGIN).relu())
    terms = _fitted_terms(states, is_right.to(model.device), ceilings, len(rows))
    table = model.get_output_embeddings().weight.data
    table[ids] = (table[firsts] + terms / scale).to(table)


def _fitted_terms(
    states: torch.Tensor, is_right: torch.Tensor, ceilings: torch.Tensor, rows: int
) -> torch.Tensor:
    """Rows whose product with a state is 0 where their token `is_right`, and else under the ceiling."""
    sizes, directions = torch.linalg.eigh(states.T @ states / len(states))
    whitening = directions * (sizes + _DECAY * sizes.mean()).rsqrt()
    states = states @ whitening
    terms = states.new_zeros(len(whitening), is_right.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([terms], max_iter=200, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        changes = states @ terms
        errors = torch.where(is_right, changes**2, _MARGIN_WEIGHT * (changes - ceilings).relu() ** 2)
        (total := errors.sum() / rows + _DECAY * terms.square().sum()).backward()
        return total

    optimizer.step(loss)
    return (whitening @ terms.detach()).T
