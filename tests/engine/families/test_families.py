import pickle
import subprocess
import time
from functools import cache

import pytest
import tokenizers
from hypothesis import given, settings

from ion_engine import BaseTokenizer, Cancelled, IonError, load
from ion_engine.families import FAMILIES, Training, train
from ion_engine.families.fast import encodable
from ion_engine.tokenizer.formats.v2.rule import Rules, crosses_line, crosses_sentence
from tests.support import HARD_TEXTS, make_prose, texts

CORPUS = make_prose(12) + HARD_TEXTS * 5
SENTENCE = 'As soon as we can, "talking" together.\nÉlan 🦊 1234'
# Letters and marks on which versions of Unicode disagree, and white space on which regex engines do.
DISPUTED = "a\u0295B a\u0558b a\U00011de0b \u01c5a\u02b0B a\x1cb\x85c\xa0d\u180ee"


@cache
def trained(family):
    return train(family, CORPUS, 700)


@pytest.mark.parametrize("family", FAMILIES)
class TestEveryFamily:
    @settings(max_examples=40)
    @given(text=texts)
    def test_the_two_flavours_give_the_same_ids(self, family, text):
        assert trained(family).reference.encode(text) == trained(family).encode(text)

    def test_awkward_texts(self, family):
        tokenizer = trained(family)
        for text in [*HARD_TEXTS, DISPUTED, "<eos>", CORPUS[0]]:
            ids = tokenizer.encode(text)
            assert tokenizer.reference.encode(text) == ids
            assert [token.id for token in tokenizer.tokens(text)] == ids
            assert not {0, 2, 3} & set(ids)

    def test_the_size_is_a_cap_and_the_specials_come_first(self, family):
        tokenizer = trained(family)
        assert sorted(tokenizer.get_vocab().values()) == list(range(tokenizer.vocab_size))
        assert tokenizer.vocab_size <= 700
        assert tokenizer.special_tokens == {"<pad>": 0, "<unk>": 1, "<bos>": 2, "<eos>": 3}
        assert tokenizer.encode("<eos>", allow_special=True) == [3]
        assert tokenizer.encode("we", add_special_tokens=True) == [2, *tokenizer.encode("we"), 3]

    def test_offsets_cover_the_text_in_order(self, family):
        tokens = trained(family).tokens(SENTENCE)
        covered = {index for token in tokens for index in range(token.start, token.end)}
        assert covered >= {index for index, character in enumerate(SENTENCE) if not character.isspace()}
        assert [token.start for token in tokens] == sorted(token.start for token in tokens)

    def test_the_last_step_has_a_piece_for_each_token(self, family):
        steps = list(trained(family).steps(SENTENCE))
        assert len(steps[-1].pieces) == len(trained(family).encode(SENTENCE))
        assert all(step.focus is None or step.pieces[step.focus] for step in steps)
        assert list(trained(family).steps("")) == []

    def test_batches_match_single_texts(self, family):
        expected = [trained(family).encode(text) for text in HARD_TEXTS]
        for threads in (None, 1, 2):
            assert [ids.tolist() for ids in trained(family).encode_batch(HARD_TEXTS, threads)] == expected

    def test_saving_and_pickling_keep_the_ids(self, family, tmp_path):
        tokenizer = trained(family)
        tokenizer.save(tmp_path / "saved.json")
        tokenizer.save_pretrained(tmp_path / "folder")
        for copy in (
            load(tmp_path / "saved.json"),
            BaseTokenizer.from_pretrained(tmp_path / "folder"),
            pickle.loads(pickle.dumps(tokenizer)),
            pickle.loads(pickle.dumps(tokenizer.reference)),
        ):
            assert (copy.family, copy.encode(SENTENCE)) == (family, tokenizer.encode(SENTENCE))


@pytest.mark.parametrize("family", ["byte", "bpe", "superbpe"])
@settings(max_examples=30)
@given(text=texts)
def test_byte_level_families_are_lossless(family, text):
    assert trained(family).decode(trained(family).encode(text)) == encodable(text)


def test_each_family_writes_its_own_marks():
    assert trained("suffix-bpe").tokenize("we can") == ["we</w>", "can</w>"]
    assert trained("bpe").tokenize(" we can") == ["Ġwe", "Ġcan"]
    assert "".join(trained("unigram").tokenize("we can")) == "▁we▁can"
    assert trained("wordpiece").tokenize("canwe")[1].startswith("##")
    assert trained("word").tokenize("we, qqq") == ["we", ",", "<unk>"]
    assert trained("regex").tokenize(" we can") == [" we", " can"]
    assert trained("character").tokenize("we c") == ["w", "e", " ", "c"]
    assert len(trained("whitespace").encode("we, can")) == 2
    assert len(trained("byte").encode("é🦊")) == 6


def test_superbpe_crosses_words_but_not_lines():
    superbpe, bpe = trained("superbpe"), trained("bpe")
    assert superbpe.vocab_size == 700
    assert [token.token_class for token in superbpe.tokens(" as soon as")] == ["phrase"]
    assert not any(b"\n" in superbpe.spelled(id).rstrip(b"\n") for id in range(700))
    held_out = make_prose(1, seed=9)[0]
    assert len(superbpe.encode(held_out)) < len(bpe.encode(held_out))


@pytest.mark.parametrize(
    "limits", [Rules(), Rules(split_lines=True, split_sentences=True), Rules(digits="pairs")], ids=str
)
def test_superbpe_keeps_the_limits_it_is_given_and_no_others(limits, tmp_path):
    train("superbpe", make_prose(), 1500, limits=limits).save(tmp_path / "saved.json")
    superbpe, text = load(tmp_path / "saved.json"), make_prose(1, seed=9)[0] + "12345"
    learnt = list(map(superbpe.spelled, range(260, 1500)))
    assert len(superbpe) == 1500 and not any(limits.fault(token, "phrase") for token in learnt)
    assert any(map(crosses_line, learnt)) != limits.split_lines
    assert any(map(crosses_sentence, learnt)) != limits.split_sentences
    assert superbpe.encode(text) == superbpe.reference.encode(text)
    assert superbpe.decode(superbpe.encode(text)) == text


def test_the_stock_library_reads_a_saved_family(tmp_path):
    trained("wordpiece").save(tmp_path / "saved.json")
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "saved.json"))
    assert stock.encode(SENTENCE).ids == trained("wordpiece").encode(SENTENCE)


@pytest.mark.parametrize("family", ["suffix-bpe", "wordpiece", "superbpe"])
def test_training_is_repeatable(family):
    assert train(family, CORPUS, 700).get_vocab() == trained(family).get_vocab()


@pytest.mark.parametrize("family", ["wordpiece", "character"])
def test_a_large_alphabet_stays_under_the_cap(family):
    assert train(family, ["".join(map(chr, range(0x4E00, 0x5200)))], 300).vocab_size <= 300


def test_cancelling_kills_the_trainer(monkeypatch):
    children = []
    start = subprocess.Popen
    monkeypatch.setattr("ion_engine.families.training._CHILD", "import time; time.sleep(60)")
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[0])
    events = []
    deadline = time.monotonic() + 0.2
    with pytest.raises(Cancelled):
        train(
            "BPE",
            CORPUS,
            700,
            progress=events.append,
            cancel=lambda: children and time.monotonic() > deadline,
        )
    assert events == [Training("bpe", 700)]
    assert children[0].returncode not in (None, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bep", CORPUS, 700), "no family 'bep'.*wordpiece"),
        (("bpe", CORPUS, 100), "minimum is 260"),
        (("bpe", ["", " \n"], 700), "empty"),
        (("bpe", "one string", 700), "list of documents"),
        (("unigram", ["".join(map(chr, range(0x4E00, 0x5200)))], 300), "every character"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(IonError, match=message):
        train(*arguments)
