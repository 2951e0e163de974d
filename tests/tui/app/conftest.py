import gc

import pytest
from textual import constants
from textual.screen import Screen

from ion_engine.evaluation import sizes
from ion_tui.app import application, preferences
from ion_tui.app.widgets import slider  # noqa: F401 (it must read the real LARGEST_ESTIMATE, not the patched one)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, prose):
    """A working directory with a corpus.txt in it, an app that remembers nothing, and no animation."""
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "corpus.txt").write_text("".join(prose), encoding="utf-8")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(preferences, "config_dir", lambda: tmp_path / "config")
    monkeypatch.setattr(constants, "TEXTUAL_ANIMATIONS", "none")
    # For speed: modules load as they are needed, and the slider's estimates stop at a small size.
    monkeypatch.setattr(application, "_preload", lambda job: None)
    monkeypatch.setattr(sizes, "LARGEST_ESTIMATE", 1600)
    # Painting takes a third of the time, and a test that reads the screen paints it then.
    monkeypatch.setattr(Screen, "_compositor_refresh", lambda screen: screen._dirty_widgets.clear())
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000, 20, 100)  # as `run` does
    yield
    gc.set_threshold(*thresholds)
