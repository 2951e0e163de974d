"""However a long document is cut, it has the ids that `encode` gives to the whole."""

import io

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from ion_engine import Corpus, IonError, build, families, load
from ion_engine.corpus import parts, pieces
from ion_engine.corpus.batches import batches_of
from ion_engine.families.fast import PublishedTokenizer
from ion_engine.shards import cutting, listing
from ion_engine.shards.encoding import Encoder
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import ids_in
from tests.support import HARD_TEXTS, texts

# These make tokens that run on past spaces and line breaks.
HABITS = "end.\n\nNext line\n  indented 1234567 it's — “quoted” 中文字，中文。<eos> </s>\nthe the the "


def encoded(tokenizer, text, length, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_LENGTH", length)
        read = pieces.pieces(io.StringIO(text, newline="").read)
        [runs] = map(list, listing.encode_documents(tokenizer, read, **options))
    return [id for ids in runs for id in ids.tolist()], len(runs)


def published(kind, corpus):
    stock = Tokenizer(models.BPE())
    if kind == "llama 2":  # the model sees the whole text as one word, with a space before it
        stock.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    elif kind == "stripping":
        stock.normalizer = normalizers.Sequence([normalizers.Strip(), normalizers.Replace(Regex(" +"), " ")])
        stock.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    else:
        stock.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=kind == "prefix space")
    end = AddedToken("</s>", lstrip=True, rstrip=True, special=True)
    trainer = trainers.BpeTrainer(
        vocab_size=500, special_tokens=[end], max_token_length=16, show_progress=False
    )
    stock.train_from_iterator(corpus, trainer)
    return PublishedTokenizer(stock.to_str().encode())


@pytest.fixture(
    scope="module",
    params=[
        "gpt-2",
        "prefix space",
        "llama 2",
        "stripping",
        "unigram",
        "wordpiece",
        "superbpe",
        "1.0",
        "classic",
    ],
)
def other(request, prose):
    corpus = [*prose[:4], *[HABITS * 3] * 5]
    if request.param in ("1.0", "classic"):
        return build(corpus, 500, implicit_space=True, classic=request.param == "classic")
    if request.param in families.FAMILIES:
        return families.train(request.param, corpus, 500)
    return published(request.param, corpus)


@pytest.mark.parametrize("allow_special", [False, True])
def test_any_tokenizer_gives_the_ids_of_the_whole(other, prose, allow_special):
    text = HABITS * 9 + prose[9] + prose[10].replace("\n", " ") + "".join(HARD_TEXTS)[:2000] + HABITS * 9
    for length in (97, 700):
        ids, count = encoded(other, text, length, allow_special=allow_special)
        assert ids == other.encode(text, allow_special=allow_special) and count > 4


def test_shards_of_a_file_in_several_parts_have_the_ids_of_the_whole(other, prose, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 2500)
    (tmp_path / "a.txt").write_text(text := "".join(prose[:8]) + HABITS * 100, "utf-8", newline="\r\n")
    corpus = Corpus(tmp_path / "a.txt")
    assert len(corpus.parts()) > 1
    write_shards(other, corpus, tmp_path / "out", document_marks="end")
    assert ids_in(tmp_path / "out/train.bin")[:-1] == other.encode(text)


def test_workers_still_share_a_text_file(either_format, prose, tmp_path):
    (tmp_path / "a.txt").write_text("".join(prose) * 2)
    assert len(Encoder(either_format).cutter.regrouped(Corpus(tmp_path / "a.txt").parts())) > 2


@settings(max_examples=30)
@given(texts.filter(bool), st.integers(1, 60))
@example("x\n" + " " * 500 + "a", 7)
@example("a ' b -- c" * 30, 1)
def test_both_formats_give_the_ids_of_the_whole(either_format, text, length):
    assert encoded(either_format, text * 5, length)[0] == either_format.encode(text * 5)


@pytest.mark.parametrize("run", [" ", "a", "<", "<eos>", "é龘"])
def test_format_2_never_holds_a_long_run_or_record_whole(tokenizer, run):
    text = "(" + run * 9000 + "eos>"
    cut = Encoder(tokenizer, allow_special=True).pieces(batches_of([text]))
    assert max(len(piece.batch.data) for piece in cut) < 3100
    assert encoded(tokenizer, text, 1000, allow_special=True)[0] == tokenizer.encode(text, allow_special=True)


def test_a_text_that_cannot_be_cut_has_a_limit(tokenizer_1, monkeypatch):
    monkeypatch.setattr(cutting, "MAX_UNCUT_CHARACTERS", 5000)
    assert encoded(tokenizer_1, "a" * 5000, 1000)[0] == tokenizer_1.encode("a" * 5000)
    with pytest.raises(IonError, match="5,000 characters with no place"):
        encoded(tokenizer_1, "a" * 9000, 1000)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-bert/bert-base-uncased",
        "google-t5/t5-small",
    ],
)
def test_published_tokenizers_give_the_ids_of_the_whole(name, prose):
    tokenizer, text = load(name), HABITS * 100 + "".join(prose) + "".join(HARD_TEXTS)
    ids, count = encoded(tokenizer, text, 700)
    assert ids == tokenizer.encode(text) and count > 30
