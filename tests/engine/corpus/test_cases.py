"""The small inputs in cases/, each with what it must give or a word that its error must hold."""

import gzip
import json
import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from ion_engine import Corpus, IonError
from tests.engine.corpus.test_fields import stored
from tests.engine.interface.test_conversations import learnt, renderer


def cases(name):
    listed = json.loads((Path(__file__).parent / "cases" / f"{name}.json").read_text("utf-8"))
    return pytest.mark.parametrize("case", listed, ids=[case["why"] for case in listed])


def outcome(case):
    return (
        pytest.raises(IonError, match=re.escape(case["error_names"]))
        if "error_names" in case
        else nullcontext()
    )


@cases("sources")
def test_a_file(write, case):
    with outcome(case):
        assert (
            list(Corpus(write(case["name"], case["content"]), **case.get("options", {}))) == case["documents"]
        )


@cases("folders")
def test_a_folder(write, case):
    for name, text in case["files"].items():
        write(f"d/{name}", gzip.compress(text.encode()) if name.endswith(".gz") else text)
    with outcome(case):
        assert list(Corpus("d", **case.get("options", {}))) == case["documents"]


@pytest.mark.parametrize("format", ["jsonl", "json"])
@cases("conversations")
def test_chat_records(write, case, format):
    with outcome(case):
        found = list(Corpus(write(f"a.{format}", stored(case["records"], format))))
        trained = "".join(map(learnt, found))
        whole = "".join(renderer().render(each).text for each in found)
        assert all(text in trained for text in case["trained"])
        assert not any(text in trained for text in case.get("not_trained", ()))
        assert all(text in whole for text in case.get("present", ()))
        assert not any(text in whole for text in case.get("absent", ()))
