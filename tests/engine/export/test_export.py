import shutil
from pathlib import Path

import pytest

import ion_engine
from ion_engine import Cancelled, IonError, Tokenizer, families
from ion_engine.building.iterating import iterate
from ion_engine.export import export
from ion_engine.families.loading.sources import load
from ion_engine.tokenizer import verification
from ion_engine.tokenizer.formats.v1 import patterns, pipeline
from ion_engine.tokenizer.formats.v2 import stock
from tests.engine.support.byte_tokens import of_strings
from tests.engine.support.made_up import made_up
from tests.support import HARD_TEXTS, make_prose

RELEASED = Path(__file__).parents[2] / "released"
FILES = ["ion.json", "tokenizer.json", "tokenizer_config.json"]
KINDS = {
    "default": lambda tokenizer, prose: tokenizer,
    "take-needed": lambda tokenizer, prose: ion_engine.build(prose[:10] + HARD_TEXTS, take_needed=True),
    "iterated": lambda tokenizer, prose: iterate(tokenizer, make_prose(10, seed=2), add=50).tokenizer,
    "classic": lambda tokenizer, prose: ion_engine.build(prose[:10], max_vocab=500, classic=True),
    "awkward specials": lambda tokenizer, prose: made_up(prose[:1], specials=("a", "<é>")),
}


@pytest.fixture(scope="module")
def small():
    return made_up(HARD_TEXTS)


def names_in(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


@pytest.mark.parametrize("kind", KINDS)
def test_transformers_gives_the_same_ids_also_after_saving_again(kind, tokenizer, prose, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = KINDS[kind](tokenizer, prose)
    export(tokenizer, tmp_path / "first")
    AutoTokenizer.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "second")
    texts = HARD_TEXTS + make_prose(2, seed=3)
    expected = tokenizer(texts, allow_special=True)
    for folder in ("first", "second"):
        loaded = AutoTokenizer.from_pretrained(tmp_path / folder)
        assert dict(loaded(texts)) == expected
        assert loaded.batch_decode(expected.input_ids) == tokenizer.batch_decode(expected.input_ids)
        assert (len(loaded), loaded.pad_token_id, loaded.eos_token_id) == (tokenizer.vocab_size, 0, 3)
        assert sorted(loaded.all_special_ids) == tokenizer.all_special_ids
        assert load(tmp_path / folder)(texts, allow_special=True) == expected


def test_the_folder_loads_as_the_original_until_another_tool_changes_it(small, tmp_path):
    export(small, tmp_path)
    assert Tokenizer.from_pretrained(tmp_path).to_bytes() == small.to_bytes()
    families.train("byte", ["a"], 300).save(tmp_path / "tokenizer.json")
    assert not isinstance(load(tmp_path), Tokenizer)


@pytest.mark.parametrize(
    ("stage", "broken", "message"),
    [
        ("splitter", lambda phrases: patterns.splitter([]), "other ids"),
        ("splitter", lambda phrases: "(", "cannot load"),
        ("_boundary_space", lambda: "never", "decodes"),
    ],
)
def test_an_export_that_differs_writes_nothing(small, tmp_path, monkeypatch, stage, broken, message):
    export(made_up(["another"]), tmp_path / "old")
    before = [path.read_bytes() for path in sorted((tmp_path / "old").iterdir())]
    monkeypatch.setattr(pipeline, stage, broken)
    for folder in ("new", "old"):
        with pytest.raises(IonError, match=message):
            export(small, tmp_path / folder)
    assert names_in(tmp_path) == ["old"]
    assert [path.read_bytes() for path in sorted((tmp_path / "old").iterdir())] == before


def test_every_token_is_decoded_though_no_text_has_it(tmp_path, monkeypatch):
    wrong = {"type": "Replace", "pattern": {"String": "zebra"}, "content": "horse"}
    decoder = {"type": "Sequence", "decoders": [wrong, stock.stock.BYTE_LEVEL]}
    monkeypatch.setattr(verification, "sample", lambda tokenizer: ())
    monkeypatch.setattr(stock, "_decoder", lambda *_: decoder)
    with pytest.raises(IonError, match="decodes a token differently"):
        export(of_strings(" zebra"), tmp_path)


def test_a_cancelled_export_leaves_nothing(small, tmp_path):
    with pytest.raises(Cancelled):
        export(small, tmp_path / "out", cancel=lambda: True)
    assert names_in(tmp_path) == []


def test_files_of_an_earlier_tokenizer_change_nothing(small, tmp_path):
    from transformers import AutoTokenizer

    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "<|endoftext|>"}')
    (tmp_path / "added_tokens.json").write_text('{"going": 9999}')
    export(small, tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert (len(loaded), loaded.eos_token_id) == (small.vocab_size, 3)


@pytest.mark.parametrize("name", [*FILES, "encoding.json"])
def test_a_file_that_ion_did_not_write_needs_force(name, tmp_path):
    to = "tiktoken" if name == "encoding.json" else "transformers"
    (tmp_path / name).write_text('{"name": "mine"}')
    with pytest.raises(IonError, match=f"ion did not write .*{name}.*force=True"):
        export(of_strings(), tmp_path, to=to)
    assert (tmp_path / name).read_text() == '{"name": "mine"}'
    export(of_strings(), tmp_path, to=to, force=True)
    assert "mine" not in (tmp_path / name).read_text()


@pytest.mark.parametrize("released", ["ff6a33b/export", "42973a1/export", "42973a1/tiktoken"])
def test_an_export_of_a_release_is_replaced_with_force(released, tmp_path):
    folder = shutil.copytree(RELEASED / released, tmp_path / "old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    export(of_strings(), folder, to="tiktoken" if "tiktoken" in released else "transformers", force=True)
    assert all(path.read_bytes() != data for path, data in before.items())


def test_later_work_in_an_export_of_a_release_stays(tmp_path):
    folder = shutil.copytree(RELEASED / "42973a1/export", tmp_path / "old")
    of_strings(" new").save(folder / "ion.json")
    with pytest.raises(IonError, match="force=True"):
        export(of_strings(), folder)


def test_a_long_text_is_checked_to_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(verification, "sample", lambda tokenizer: ())
    assert export(of_strings(" of the"), tmp_path / "a", texts=["." * 40_000 + " of theory"]) == 1
    monkeypatch.setattr(stock, "_NOT_INSIDE_A_WORD", "")
    with pytest.raises(IonError, match="other ids"):
        export(of_strings(" of the"), tmp_path / "b", texts=["." * 40_000 + " of theory"])


def test_other_kinds_are_refused(tmp_path):
    basic = b'{"version": "1.0", "vocab_size": 1, "vocab": {"a": 0}, "token_classes": {"word": ["a"]}}'
    with pytest.raises(IonError, match="four basic keys"):
        export(Tokenizer.from_bytes(basic), tmp_path)
    with pytest.raises(IonError, match="ion's own"):
        export(families.train("byte", ["a"], 300), tmp_path)
