import pytest

from ion_engine import IonError
from ion_engine.runtime.events import Job

pytestmark = pytest.mark.training
pytest.importorskip("torch")


def test_a_checkpoint_gives_back_its_state_or_says_that_it_is_damaged(tmp_path):
    from ion_engine.models.checkpoints import Checkpoint

    checkpoint, restored = Checkpoint(tmp_path / "model.pt", Job()), []
    checkpoint.restore(restored.append)
    checkpoint.save([1.5])
    checkpoint.restore(restored.append)
    assert restored == [[1.5]] and not checkpoint.is_due
    checkpoint.path.write_text("damaged")
    with pytest.raises(IonError, match="is damaged: delete it"):
        checkpoint.restore(restored.append)
