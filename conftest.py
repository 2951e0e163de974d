import math
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import ion_engine
from ion_engine.runtime.folders import cache_dir
from tests.support import make_prose

settings.register_profile(
    "ion",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("ion")
os.environ.pop("NO_COLOR", None)  # the snapshots are in colour
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_dir()))  # a test that moves HOME keeps its kernels
# pytest imports a module to search it for examples, and some modules need torch.
collect_ignore = [
    path
    for path in Path(__file__).parent.glob("ion_engine/**/*.py")
    if ">>>" not in (code := path.read_text("utf-8")) or "\nimport torch" in code
]


def pytest_runtest_setup(item):
    if item.get_closest_marker("training") and not find_spec("torch"):
        pytest.skip("needs the `train` extra")


@pytest.fixture(scope="session")
def prose():
    return make_prose()


@pytest.fixture(scope="session")
def tokenizer(prose):
    return ion_engine.build(prose, max_vocab=800)


@pytest.fixture(scope="session")
def tokenizer_1(prose):
    return ion_engine.build(prose, max_vocab=800, implicit_space=True)


@pytest.fixture(scope="session", params=["tokenizer", "tokenizer_1"])
def either_format(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def tokenizer_file(tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "tokenizer.json"
    tokenizer.save(path)
    return path


@pytest.fixture(scope="session", autouse=True)
def kernels_at_once():
    """Otherwise a test's encoder would depend on how much text earlier tests had encoded."""
    ion_engine.Tokenizer._warm_up = -1


@pytest.fixture(params=["plain", "kernel"])
def each_encoder(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ion_engine.Tokenizer, "_warm_up", math.inf if request.param == "plain" else -1)
        yield


@pytest.fixture(autouse=True)
def docstring_examples(request, doctest_namespace):
    """The examples in docstrings have a `tokenizer`, and a folder with corpus.txt."""
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        request.getfixturevalue("monkeypatch").chdir(folder)
        (folder / "corpus.txt").write_text("as soon as we can\n")
        doctest_namespace["tokenizer"] = request.getfixturevalue("tokenizer")
