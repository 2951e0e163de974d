import os

import pytest
from hypothesis import HealthCheck, settings

import ion_engine
from tests.support import make_prose

settings.register_profile(
    "ion", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("ion")
os.environ.pop("NO_COLOR", None)  # the snapshots are in colour


@pytest.fixture(scope="session")
def prose():
    return make_prose()


@pytest.fixture(scope="session")
def tokenizer(prose):
    return ion_engine.build(prose, max_vocab=800)


@pytest.fixture(scope="session")
def tokenizer_file(tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "tokenizer.json"
    tokenizer.save(path)
    return path
