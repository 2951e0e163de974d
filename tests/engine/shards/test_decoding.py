from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine import IonError, families
from ion_engine.shards import listing
from ion_engine.shards.decoding import decode_runs
from tests.support import texts


@given(texts, st.integers(1, 40))
def test_ids_cut_anywhere_decode_to_the_text(either_format, text, length):
    tokenizer = either_format
    ids = tokenizer.encode(text)
    runs = [ids[start : start + length] for start in range(0, len(ids), length)]
    assert "".join(decode_runs(tokenizer, runs)) == text


@pytest.mark.parametrize("family", ["bpe", "unigram", "wordpiece"])
def test_other_families_decode_in_pieces_as_they_do_whole(prose, family):
    other = families.train(family, prose[:10], 400)
    ids = other.encode(prose[0])
    found = list(decode_runs(other, [ids[start : start + 50] for start in range(0, len(ids), 50)]))
    assert len(found) > 3
    assert "".join(found) == other.decode(other.encode(prose[0]))


def test_a_line_of_ids_may_be_longer_than_the_buffer(tokenizer, prose, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "_READ_CHARACTERS", 23)
    documents = [prose[0], "", "last"]
    lines = chain.from_iterable(map(listing.ids_line, listing.encode_documents(tokenizer, documents)))
    (tmp_path / "ids").write_bytes(b"".join(lines).rstrip())
    assert list(map("".join, listing.decode_file(tokenizer, tmp_path / "ids"))) == documents


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("5\n6 800\n", "line 2: id 800 is out of range"),
        ("5 -1", "id -1 is out of range"),
        ("9" * 5000, "id 9+ is out of range"),
        ("5 6.5", "'6.5' is not an id"),
        ("5 ²", "'²' is not an id"),
    ],
    ids=range(5),
)
def test_bad_ids_are_located(tokenizer, tmp_path, content, message):
    (tmp_path / "ids").write_text(content, "utf-8")
    with pytest.raises(IonError, match=message):
        list(map("".join, listing.decode_file(tokenizer, tmp_path / "ids")))
