from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.training
torch = pytest.importorskip("torch")

OLD = 4
PARTS = {4: [0, 1], 5: [0, 2], 6: [0, 1, 3], 7: [2, 2]}
SPELLING = {id: [id] for id in range(OLD)} | PARTS
FOLLOWS = torch.rand(OLD, OLD, generator=torch.Generator().manual_seed(0)).add(0.2)
FOLLOWS /= FOLLOWS.sum(1, keepdim=True)


class Bigram(torch.nn.Module):
    device = torch.device("cpu")

    def __init__(self, logits):
        super().__init__()
        self.table, self.head = torch.nn.Parameter(logits), torch.nn.Identity()
        self.head.weight = torch.eye(len(SPELLING))

    def get_output_embeddings(self):
        return self.head

    def forward(self, ids, use_cache):
        return SimpleNamespace(logits=self.head(self.table[ids]))


def loss_of(student, rows, monkeypatch, reading_only=False):
    from ion_engine.models.scoring import Row
    from ion_engine.models.tuning import distilling

    monkeypatch.setattr(distilling, "HIDDEN_WEIGHT", 0)
    monkeypatch.setattr(distilling, "RUNNERS_UP", OLD)
    teacher = Bigram(torch.nn.functional.pad(FOLLOWS.log(), (0, len(PARTS)), value=-50))
    distiller = distilling.Distiller(teacher, PARTS, 1, adapt=False, reading_only=reading_only)
    return distiller.loss(student, [Row(*row) for row in rows])


@pytest.mark.parametrize("wrong", [None, 0, 1, 4])
def test_a_phrase_shares_its_first_tokens_probability_as_the_text_does(wrong, monkeypatch):
    rows = [([3], [id]) for id in (0, 4, 4, 5, 6, 2, 7)]
    table = torch.ones(len(SPELLING), len(SPELLING))
    shares = torch.tensor([1 / 5, 1, 1 / 2, 1, 2 / 5, 1 / 5, 1 / 5, 1 / 2])
    table[3] = FOLLOWS[3, [parts[0] for parts in SPELLING.values()]] * shares
    if wrong is not None:
        table[3, wrong] += 0.1
    loss_of(student := Bigram(table.log()), rows, monkeypatch).backward()
    assert (student.table.grad.abs().max() > 1e-4) == (wrong is not None)


@pytest.mark.parametrize("part", [0, -1])
def test_a_phrase_is_to_be_read_as_its_parts_are(part, monkeypatch):
    table = FOLLOWS[[parts[part] for parts in SPELLING.values()]].log()
    student = Bigram(torch.nn.functional.pad(table, (0, len(PARTS))))
    loss = loss_of(
        student, [([3], [6, 0, 3, 4, 5, 7, 2, 1]), ([1, 3], [5, 2])], monkeypatch, reading_only=True
    )
    assert (loss.abs() < 1e-4) == (part == -1)
