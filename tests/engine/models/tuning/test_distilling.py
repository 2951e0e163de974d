from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.training
torch = pytest.importorskip("torch")

OLD = 4
PARTS = {4: [0, 1], 5: [0, 2], 6: [0, 1, 3], 7: [2, 2]}
SPELLING = {id: [id] for id in range(OLD)} | PARTS


class Bigram(torch.nn.Module):
    device = torch.device("cpu")

    def __init__(self, logits):
        super().__init__()
        self.table, self.head = torch.nn.Parameter(logits), torch.nn.Identity()

    def get_output_embeddings(self):
        return self.head

    def forward(self, ids, use_cache):
        return SimpleNamespace(logits=self.head(self.table[ids]))


def exact(follows):
    """The chance of each token after each, if text follows the teacher and tokens are longest matches."""

    def goes_on(id):
        return [parts[-1] for parts in PARTS.values() if parts[:-1] == SPELLING[id]]

    table = torch.zeros(len(SPELLING), len(SPELLING))
    for last in SPELLING:
        for id, parts in SPELLING.items():
            path = [SPELLING[last][-1], *parts]
            chance = follows[path[:-1], path[1:]].prod() * (1 - follows[parts[-1], goes_on(id)].sum())
            table[last, id] = chance
    return table


@pytest.mark.parametrize("wrong", [None, (3, 4), (3, 6), (0, 1), (5, 2)])
def test_only_a_student_that_writes_text_as_often_as_its_teacher_has_nothing_to_learn(wrong, monkeypatch):
    from ion_engine.models.scoring import Row
    from ion_engine.models.tuning import distilling

    monkeypatch.setattr(distilling, "HIDDEN_WEIGHT", 0)
    follows = torch.rand(OLD, OLD, generator=torch.Generator().manual_seed(0)).add(0.2)
    follows /= follows.sum(1, keepdim=True)
    teacher = Bigram(torch.nn.functional.pad(follows.log(), (0, len(PARTS)), value=-50))
    table = exact(follows)
    if wrong:
        table[wrong] += 0.1
    student = Bigram(table.log())
    rows = [Row([3], [6, 0, 3, 4, 5, 7, 2, 1]), Row([1, 3], [5, 2, 0, 0, 3])]
    distilling.Distiller(teacher, PARTS, adapt=False).loss(student, rows).backward()
    assert (student.table.grad.abs().max() > 1e-4) == bool(wrong)
