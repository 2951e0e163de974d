import re
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("page", "written"), [("families.md", "bpe/merges.txt"), ("benchmarks.md", "results.json")]
)
def test_the_examples_run(page, written, prose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus.txt").write_text("".join(prose[:8]))
    text = (Path(__file__).parents[3] / "docs" / page).read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
    assert Path(written).is_file()
