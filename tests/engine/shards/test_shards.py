import hashlib
import json
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine import Corpus, IonError, Mix, Tokenizer, build, iterate
from ion_engine.families.fast import PublishedTokenizer
from ion_engine.runtime.events import Job
from ion_engine.shards.manifest import SplitTotals
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import BOS, EOS, contents, corpus_of, decoded, ids_in
from tests.engine.support.conversations import chatting
from tests.support import make_prose


def test_shards_are_the_ids_with_eos_after_each_document(tokenizer, tokenizer_file, corpus, prose, tmp_path):
    write_shards(tokenizer, corpus, tmp_path / "out")
    expected = [id for text in prose for id in [*tokenizer.encode(text), EOS]]
    assert ids_in(tmp_path / "out/train.bin") == expected
    assert sorted(contents(tmp_path / "out")) == ["manifest.json", "train.bin"]
    assert json.loads((tmp_path / "out/manifest.json").read_text()) == {
        "format": "ion-shards",
        "version": 3,
        "layout": "bin",
        "document_marks": "end",
        "bos_id": BOS,
        "dtype": "uint16",
        "vocab_size": tokenizer.vocab_size,
        "eos_id": EOS,
        "tokenizer_sha256": hashlib.sha256(tokenizer_file.read_bytes()).hexdigest(),
        "documents": len(prose),
        "text_bytes": (size := len("".join(prose).encode())),
        "tokens": len(expected),
        "splits": {"train": {"tokens": len(expected), "documents": len(prose), "text_bytes": size}},
        "shards": [{"file": "train.bin", "split": "train", "tokens": len(expected)}],
    }


def test_the_tail_is_whole_documents_and_shards_keep_to_their_size(tokenizer, corpus, prose, tmp_path):
    options = {"validation": 0.1, "validation_by": "tail", "shard_size": 5000}
    manifest = write_shards(tokenizer, corpus, tmp_path / "out", **options)
    sizes = [len(ids_in(tmp_path / "out" / shard.file)) for shard in manifest.shards]
    assert len(sizes) > 2 and set(sizes[:-2]) == {5000} and sum(sizes) == manifest.tokens
    assert decoded(tokenizer, tmp_path / "out/val_000000.bin") == prose[-4:]
    assert decoded(tokenizer, tmp_path / "out") == prose


def sides(tokenizer, corpus, out, share):
    manifest = write_shards(tokenizer, corpus, out, validation=share)
    assert manifest.splits["val"].text_bytes == pytest.approx(share * manifest.text_bytes, rel=0.2)
    return [decoded(tokenizer, out / name) for name in ("train.bin", "val.bin")]


@pytest.mark.parametrize("copies", [1, 2])
def test_by_default_documents_stay_whole_and_their_copies_with_them(tokenizer, prose, tmp_path, copies):
    train, val = sides(tokenizer, corpus_of(tmp_path / "a.jsonl", prose * copies), tmp_path / "out", 0.1)
    assert sorted(train + val) == sorted(prose * copies) and not set(train) & set(val)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("weights", [None, (1, 3), (1, 2.5), (1.3, 2.5, 1)], ids=str)
def test_by_default_no_line_of_a_long_file_is_on_both_sides(tokenizer, tmp_path, monkeypatch, weights, share):
    monkeypatch.setattr("ion_engine.corpus.pieces.PIECE_LENGTH", 2**20)
    monkeypatch.setattr("ion_engine.corpus.parts.PART_BYTES", 2**20)
    lines = [f"{number} {line}\n" for number, line in enumerate("".join(make_prose(30)).splitlines())]
    (tmp_path / "a.txt").write_text("".join(lines))
    book = Corpus(tmp_path / "a.txt")
    corpus = Mix([(book, weight) for weight in weights]) if weights else book
    train, val = (
        "".join(side).splitlines(True) for side in sides(tokenizer, corpus, tmp_path / "out", share)
    )
    assert set(train + val) == set(lines) and not set(train) & set(val)


def test_a_stretch_that_stands_twice_in_a_file_stays_on_one_side(tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr("ion_engine.corpus.pieces.PIECE_LENGTH", 100_000)
    monkeypatch.setattr("ion_engine.corpus.parts.PART_BYTES", 2**20)
    twice, once = ("".join(make_prose(60, seed)) for seed in (1, 2))
    (tmp_path / "a.txt").write_text(twice + once + twice)
    train, val = map("".join, sides(tokenizer, Corpus(tmp_path / "a.txt"), tmp_path / "out", 0.2))
    assert sum(len(line) for line in val.splitlines() if line in train) < 0.05 * len(val)


def test_the_tail_of_a_mix_that_repeats_is_refused(tokenizer, corpus, tmp_path):
    mix = Mix([(corpus, 1), (corpus_of(tmp_path / "a.jsonl", ["one" * 50]), 0.1, "small")])
    with pytest.raises(IonError, match="The mix repeats small"):
        write_shards(tokenizer, mix, tmp_path / "out", validation=0.1, validation_by="tail")
    assert not (tmp_path / "out").exists()


def test_copies_of_one_text_cannot_be_split(tokenizer, tmp_path):
    with pytest.raises(IonError, match="too few different documents"):
        write_shards(
            tokenizer, corpus_of(tmp_path / "a.jsonl", ["one"] * 99), tmp_path / "out", validation=0.1
        )


def test_the_tail_of_a_long_text_file_is_part_of_its_one_document(tokenizer, prose, tmp_path):
    text = "".join(prose)
    (tmp_path / "a.txt").write_text(text, newline="\r\n")
    options = {"validation": 0.25, "validation_by": "tail"}
    manifest = write_shards(tokenizer, Corpus(tmp_path / "a.txt"), tmp_path / "out", **options)
    train, val = (ids_in(tmp_path / "out" / name) for name in ("train.bin", "val.bin"))
    assert train + val == [*tokenizer.encode(text), EOS]
    assert len(val) == round(manifest.tokens / 4) and manifest.documents == 1


@pytest.mark.parametrize(
    ("size", "layout", "dtype", "header"),
    [
        (65_536, "bin", "uint16", []),
        (65_537, "bin", "uint32", []),
        (65_537, "megatron", "int32", []),
        (65_537, "llm.c", "uint32", [20240801, 7, 1] + [0] * 253),
    ],
)
def test_the_dtype_holds_the_highest_id(tmp_path, size, layout, dtype, header):
    words = [f"w{index}".translate(str.maketrans("0123456789", "abcdefghij")) for index in range(size - 4)]
    classes = {"special": ["<pad>", "<unk>", "<bos>", "<eos>"], "phrase": [], "word": words, "fallback": []}
    vocab = {token: id for id, token in enumerate(classes["special"] + words)}
    document = {"version": "1.0", "vocab_size": size, "vocab": vocab, "token_classes": classes}
    (tmp_path / "a.txt").write_text(words[-1])
    wide = Tokenizer.from_bytes(json.dumps(document).encode())
    assert write_shards(wide, Corpus(tmp_path / "a.txt"), tmp_path / "out", layout=layout).dtype == dtype
    found = [id for path in sorted(tmp_path.glob("out/*.bin")) for id in ids_in(path, dtype)]
    assert found == [*header, size - 1, *header, EOS]


@pytest.mark.parametrize("marks", ["end", "start", "both"])
@pytest.mark.parametrize("inner", ["", "<bos> <eos>"])
def test_document_marks(tokenizer, prose, tmp_path, marks, inner):
    texts = [inner + "one", "".join(prose[:20]), "two" + inner, "three"]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text)
    corpus, out = Corpus(sorted(tmp_path.iterdir())), tmp_path / "out"
    manifest = write_shards(tokenizer, corpus, out, document_marks=marks, allow_special=True, shard_size=999)
    start, end = [BOS] * (marks != "end"), [EOS] * (marks != "start")
    expected = [id for text in texts for id in start + tokenizer.encode(text, allow_special=True) + end]
    assert [id for shard in manifest.shards for id in ids_in(out / shard.file)] == expected
    assert bool(manifest.shards[0].ends) == bool(inner) and decoded(tokenizer, out) == texts


@pytest.mark.parametrize(("template", "marks"), [("$A", "end"), ("<s> $A", "both")])
def test_the_default_marks_follow_the_tokenizer(tmp_path, template, marks):
    stock = tokenizers.Tokenizer(tokenizers.models.BPE({"<s>": 0, "</s>": 1, "a": 2}, []))
    stock.add_special_tokens(["<s>", "</s>"])
    stock.post_processor = tokenizers.processors.TemplateProcessing(template, special_tokens=[("<s>", 0)])
    published = PublishedTokenizer(stock.to_str().encode())
    assert write_shards(published, corpus_of(tmp_path / "a.jsonl", ["a"]), tmp_path).document_marks == marks
    assert ids_in(tmp_path / "train.bin") == [0] * (marks == "both") + [2, 1]


def test_a_tokenizer_gives_the_same_shards_by_its_export(tmp_path):
    tokenizer, corpus = chatting(), corpus_of(tmp_path / "a.jsonl", ["one", "two"])
    tokenizer.save_pretrained(tmp_path / "exported")
    exported = Tokenizer.from_pretrained(tmp_path / "exported")
    assert exported.eos_token == "<|im_end|>"
    assert write_shards(exported, corpus, tmp_path / "a") == write_shards(tokenizer, corpus, tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("marks", ["end", "start"])
@pytest.mark.parametrize(("share", "by"), [(0.02, "tail"), (0.3, "tail"), (0.7, "tail"), (0.5, "document")])
def test_each_split_has_its_bytes_and_documents(tokenizer, prose, tmp_path, share, by, marks):
    texts = [*prose[:3], "é" + "".join(prose[3:35]), *prose[35:38]]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text, "utf-8")
    options = {"validation": share, "validation_by": by, "document_marks": marks}
    manifest = write_shards(tokenizer, Corpus(sorted(tmp_path.iterdir())), tmp_path / "out", **options)
    for split in ("train", "val"):
        found = decoded(tokenizer, path := tmp_path / f"out/{split}.bin")
        assert manifest.splits[split] == SplitTotals(
            len(ids_in(path)), len(found), len("".join(found).encode())
        )
    assert (manifest.documents, manifest.text_bytes) == (len(texts), len("".join(texts).encode()))


def test_decoding_checks_the_tokenizer_and_the_files(tokenizer, corpus, tmp_path):
    write_shards(tokenizer, corpus, tmp_path / "out")
    with pytest.raises(IonError, match="another tokenizer"):
        decoded(tokenizer.truncated(700), tmp_path / "out")
    (tmp_path / "out/train.bin").write_bytes(b"\5\0")
    with pytest.raises(IonError, match=r"train\.bin is missing or damaged"):
        decoded(tokenizer, tmp_path / "out")


@pytest.mark.parametrize("options", [{"max_vocab": 500}, {"take_needed": True}], ids=str)
def test_shards_decode_after_tokens_are_added_or_named_but_not_replaced(prose, tmp_path, options):
    texts, new = [prose[0], "<|reserved_2|>"], ["Quarks and gluons jiggle in a vacuum. " * 20] * 9
    stages = [build(prose[:5], special_tokens=["<mask>"], reserve=3, **options)]
    stages.append(stages[-1].with_special_tokens(["<a>"]))
    stages.append(iterate(stages[-1], new, add=5).tokenizer)
    stages.append(stages[-1].with_special_tokens(["<b>", "<c>"]))
    stages.append(iterate(stages[-1], prose[5:9], add=5).tokenizer)
    replaced = iterate(stages[-1], [text.upper() for text in prose], add=20, replace=True).tokenizer
    for number, writer in enumerate(stages):
        write_shards(writer, corpus_of(tmp_path / "a.jsonl", texts), tmp_path / "out", allow_special=True)
        assert all(decoded(later, tmp_path / "out") == texts for later in stages[number:])
        with pytest.raises(IonError, match="another tokenizer"):
            decoded(replaced, tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "shards"),
    [("ff6a33b/default", "shards"), ("42973a1/chat", "chat-shards"), ("0978007/pairs", "shards")],
)
def test_released_shards_of_each_version_decode_after_iterate(name, shards, prose):
    path = Path(__file__).parents[2] / "released" / f"{name}.json"
    old, shards = Tokenizer.from_file(path), path.with_name(shards)
    assert decoded(iterate(old, prose[:9], add=20).tokenizer, shards) == decoded(old, shards)


def test_documents_are_picked_by_their_text_alone(tokenizer, tmp_path):
    texts = [line for text in make_prose(20) for line in text.splitlines()]
    long = ["".join(make_prose(10, seed)) for seed in range(6)]

    def held_out(tokenizer, corpus, **options):
        write_shards(tokenizer, corpus, tmp_path / "out", validation=0.4, validation_by="document", **options)
        return [decoded(tokenizer, tmp_path / "out" / name) for name in ("train.bin", "val.bin")]

    train, val = held_out(tokenizer, corpus_of(tmp_path / "a.jsonl", (texts + long) * 2))
    assert sorted(train + val) == sorted((texts + long) * 2) and not set(train) & set(val)
    assert 0.3 < len(val) / len(train + val) < 0.5 and set(long) & set(val) and set(long) & set(train)
    assert train == [text for text in (texts + long) * 2 if text not in set(val)]

    # The long ones now come in pieces, from several chunks and parts.
    (tmp_path / "files").mkdir()
    for number, text in enumerate(long):
        (tmp_path / f"files/{number}.txt").write_text(text)
    corpus_of(tmp_path / "files/b.jsonl", texts[::-1])
    assert set(held_out(tokenizer.truncated(500), Corpus(tmp_path / "files"))[1]) == set(val)
    assert set(held_out(tokenizer, Corpus(tmp_path / "files"), validation_seed=1)[1]) != set(val)


def test_a_share_that_is_far_from_the_one_asked_for_is_told(tokenizer, prose, tmp_path):
    corpus, events = corpus_of(tmp_path / "a.jsonl", ["".join(prose), *map(str, range(100))]), []
    options = {"validation": 0.2, "validation_by": "document", "job": Job(events.append)}
    write_shards(tokenizer, corpus, tmp_path / "out", **options)
    assert "of the tokens, not 20.00%" in events[-1].message


def test_one_document_cannot_be_split_by_document(tokenizer, tmp_path):
    with pytest.raises(IonError, match="too few"):
        corpus = corpus_of(tmp_path / "a.jsonl", ["one"])
        write_shards(tokenizer, corpus, tmp_path / "out", validation=0.1, validation_by="document")


VALUES = [
    None,
    True,
    -1,
    0,
    1,
    1.5,
    2**63,
    2**70,
    "",
    "../a",
    "val.bin",
    "train.idx",
    "llm.c",
    "int32",
    [],
    [1],
    {},
]


@pytest.fixture(scope="module")
def finished(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    corpus = corpus_of(folder / "a.jsonl", ["one <eos> two", "three"] * 5)
    write_shards(tokenizer, corpus, folder / "out", layout="megatron", allow_special=True, validation=0.2)
    return folder / "out", contents(folder / "out")


@settings(max_examples=100)
@given(st.data())
def test_a_damaged_folder_is_decoded_or_gets_one_line(tokenizer, finished, data):
    folder, files = finished
    manifest = json.loads(files["manifest.json"])
    for fields in data.draw(st.lists(st.sampled_from([manifest, *manifest["shards"]]), max_size=2)):
        key = data.draw(st.sampled_from([*fields, "mask"]))
        fields[key] = data.draw(st.sampled_from(VALUES))
        if data.draw(st.integers(0, 4)) == 0:
            del fields[key]
    damaged = files | {"manifest.json": json.dumps(manifest).encode()}
    if data.draw(st.booleans()):
        name = data.draw(st.sampled_from(sorted(files)))
        at, new = data.draw(st.integers(0, len(damaged[name]))), data.draw(st.binary(max_size=2))
        damaged[name] = (
            damaged[name][:at] + new + damaged[name][at + data.draw(st.sampled_from([len(new), 999])) :]
        )
    for name, content in damaged.items():
        (folder / name).write_bytes(content)
    try:
        texts = decoded(tokenizer, folder)
    except IonError as error:
        assert damaged != files and "\n" not in str(error)
    else:
        assert damaged != files or texts == ["one <eos> two", "three"] * 5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 4}, "another release"),
        ({"eos_id": "3"}, "`eos_id`"),
        ({"dtype": []}, "`dtype`"),
        ({"shards": slice(1)}, "but `tokens` is"),
        ({"shards": slice(None, None, -1)}, "out of order"),
    ],
)
def test_a_damaged_manifest_is_refused_with_its_cause(tokenizer, finished, change, cause):
    folder, files = finished
    manifest = json.loads(files["manifest.json"])
    if "shards" in change:
        change = {"shards": manifest["shards"][change["shards"]]}
    (folder / "manifest.json").write_text(json.dumps(manifest | change))
    with pytest.raises(IonError, match=cause):
        decoded(tokenizer, folder)
