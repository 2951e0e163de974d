import pytest

from ion_engine.runtime.events import UNWATCHED

pytestmark = pytest.mark.training
torch = pytest.importorskip("torch")

VALUE, KEY, COLON, QUOTE, NULL, END = range(6)
# The chance of each token after the one before it. The model guesses `QUOTE`, and is wrong half of the time.
CHANCES = {VALUE: 0.5, KEY: 0.99, COLON: 0.99, QUOTE: 0.95, NULL: 0.04, END: 0.99}


def predictions(model, rows, job):
    for row in rows:
        logits = torch.zeros(len(row.scored), 7)
        for at, id in enumerate(row.scored):
            logits[at, id], logits[at, 6] = CHANCES[id], 1 - CHANCES[id]
        yield row, logits.log(), None


@pytest.mark.parametrize(
    ("parts", "is_sure"),
    [
        ([KEY, COLON], True),
        ([VALUE, KEY, COLON], True),  # a decision may come first
        ([COLON, NULL], False),
        ([KEY, COLON, QUOTE], False),  # sure wherever it matches, but it would hide the choice of `NULL`
        ([END, END], False),  # never seen
    ],
)
def test_only_the_first_part_of_a_phrase_may_be_a_decision(parts, is_sure, monkeypatch):
    from ion_engine.models.scoring import Row
    from ion_engine.models.tuning import certainty

    monkeypatch.setattr(certainty, "predictions", predictions)
    rows = [Row([END], [VALUE, KEY, COLON, last, END]) for last in (QUOTE, NULL) * 10]
    assert certainty.Certainty(None, rows, UNWATCHED).is_sure_of(parts) == is_sure
