import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine import IonError, StreamDecoder, Tokenizer, build, iterate, load, split_prompt
from ion_engine.runtime.text import to_bytes
from ion_engine.tokenizer.formats.names import name_of, piece_of
from tests.support import HARD_TEXTS, texts

SPECIALS = {"<eos>", "##", "we", "##we"}
BASIC = {
    "version": "1.0",
    "vocab_size": 9,
    "vocab": {
        "<pad>": 0,
        "<unk>": 1,
        "going to": 5,
        "we": 2,
        "<a>": 3,
        "b": 4,
        "don't": 6,
        ",": 7,
        "2026": 8,
    },
    "token_classes": {
        "special": ["<pad>", "<unk>"],
        "phrase": [{"token": "going to", "id": 5}],
        "word": ["we", "don't", ",", "2026"],
        "fallback": ["<a>", "b"],
    },
}


@given(
    st.one_of(st.binary(min_size=1), texts.filter(bool).map(to_bytes), texts.map(lambda t: to_bytes(" " + t)))
)
def test_a_name_gives_back_its_piece_and_is_no_special(piece):
    name = name_of(piece, SPECIALS)
    assert piece_of(name) == piece and name not in SPECIALS


def test_names():
    pieces = [b" going to", b"ing", b",", b"\n", b" <eos>", b" ##ing", b"\xe2\x80", b"we"]
    names = ["going to", "##ing", "##,", "<0x0A>", " <eos>", " ##ing", "<0xE2><0x80>", "<0x77><0x65>"]
    assert [name_of(piece, SPECIALS) for piece in pieces] == names


def test_the_file_has_the_four_keys(tokenizer):
    document = orjson.loads(tokenizer.to_bytes())
    assert (document["version"], document["vocab_size"]) == ("2.0", 800)
    assert list(document["vocab"].values()) == list(range(800))
    assert document["token_classes"]["special"] == ["<pad>", "<unk>", "<bos>", "<eos>"]
    assert "as soon as" in document["token_classes"]["phrase"]
    assert sorted(sum(document["token_classes"].values(), [])) == sorted(document["vocab"])  # noqa: RUF017


@pytest.mark.parametrize(
    "options",
    [{"take_needed": needed, "implicit_space": old} for needed in (False, True) for old in (False, True)],
    ids=str,
)
def test_hard_texts_as_a_corpus_save_and_reload(tmp_path, options):
    corpus = [*HARD_TEXTS, "lone \ud83e", "<pad> ##ing"] * 5
    built = build(corpus, special_tokens=["<mask>", "ha"], **options)
    built.save(tmp_path / "t.json")
    loaded = Tokenizer.from_file(tmp_path / "t.json")
    assert loaded.to_bytes() == built.to_bytes()
    for text in corpus:
        assert loaded.encode(text) == built.encode(text)
        assert loaded.decode(loaded.encode(text)) == text


def test_a_file_saved_by_a_windows_editor_loads(tokenizer):
    data = b"\xef\xbb\xbf" + tokenizer.to_bytes().replace(b"\n", b"\r\n")
    assert Tokenizer.from_bytes(data).to_bytes() == tokenizer.to_bytes()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": "', b'"version": "9', "upgrade ion"),
        (b'"vocab_size": 800', b'"vocab_size": 801', "has 800 tokens"),
        (b'"<unk>": 1', b'"<unk>": 0', "gap or a repeat"),
        (b'"<unk>": 1', b'"<unk>": "1"', "whole numbers"),
        (b'"<0x00>"', b'"zzz"', "alphabet is missing"),
        (b'"as soon as"', b'"<0x41>"', "stands twice"),
        (b'"<unk>",', b"", "has no class"),
        (b'"<unk>",', b'"<unk>", "zzz",', "not in `vocab`"),
        (b'"keep"', b'"fold"', "rules"),
        (b'"rules"', b'"other"', "no `rules`"),
        (b'"token_classes"', b'"classes"', "no `token_classes`"),
        (b"]", b"", "bad JSON at line"),
    ],
)
def test_a_damaged_file_is_refused(tokenizer_1, old, new, message):
    with pytest.raises(IonError, match=message):
        Tokenizer.from_bytes(tokenizer_1.to_bytes().replace(old, new))


@pytest.mark.parametrize("value", ["[" * 1000 + "]" * 1000, f'"{"x" * 100_000}"'], ids=["deep", "long"])
@pytest.mark.parametrize(
    "place",
    [
        '"version": @',
        '"vocab_size": @',
        '"rules": {"match": @}',
        '"rules": {@: 1}',
        '"token_classes": {"word": [@]}',
        '"token_classes": {"word": [{"token": @}]}',
        '"vocab_size": 1, "vocab": {@: 0}, "token_classes": {}',
        '"vocab_size": 1, "vocab": {@: 0}, "token_classes": {"word": [{"token": @, "id": 1}]}',
    ],
)
def test_a_huge_value_gets_one_short_line(tokenizer, place, value):
    data = f"{tokenizer.to_bytes().decode().rstrip()[:-1]}, {place.replace('@', value)}}}".encode()
    for opened in (Tokenizer.from_bytes, load):
        with pytest.raises(IonError) as refused:
            opened(data)
        assert len(str(refused.value)) < 200


@pytest.mark.parametrize(
    ("token", "source", "target", "message"),
    [
        ("as soon as", "phrase", "word", "belongs among the phrases"),
        ("garden", "word", "phrase", "belongs among the words"),
        ("<0x00>", "fallback", "special", "alphabet is missing: '<0x00>'"),
        ("garden", None, "special", "stands twice"),
    ],
)
def test_a_token_in_the_wrong_class_is_refused(tokenizer_1, token, source, target, message):
    document = orjson.loads(tokenizer_1.to_bytes())
    if source:
        document["token_classes"][source].remove(token)
    document["token_classes"][target].append(token)
    with pytest.raises(IonError, match=message):
        Tokenizer.from_bytes(orjson.dumps(document))


_JSON = st.sampled_from(
    [None, True, 0, -1, 2**40, 1.5, "", "2.0", "1.0", "bytes", "<0x41>", "##", [], [[]], [{}], {}, {"a": 0}]
)


@given(data=st.data())
def test_an_edited_file_is_refused_or_works(either_format, data):
    document = orjson.loads(either_format.truncated(300).to_bytes())
    place = data.draw(
        st.sampled_from([document, document["rules"], document["vocab"], document["token_classes"]])
    )
    key = data.draw(st.sampled_from([*place, "chat_template"]))
    if data.draw(st.booleans()):
        place[key] = data.draw(_JSON)
    else:  # rename a token everywhere
        old, new = data.draw(st.sampled_from(list(document["vocab"]))), data.draw(_JSON.map(str) | st.text())
        document = orjson.loads(orjson.dumps(document).replace(orjson.dumps(old), orjson.dumps(new)))
    try:
        tokenizer = Tokenizer.from_bytes(orjson.dumps(document))
    except IonError:
        return
    text = "".join(HARD_TEXTS)
    assert tokenizer.compiled_encoder.encode(text) == tokenizer.codec.encode(text)
    assert not tokenizer.lossless or tokenizer.decode(tokenizer.encode(text)) == text


@pytest.mark.parametrize("data", [b"[]", b'{"version": "1.0", "model": {}}'])
def test_a_foreign_file_is_refused(data):
    with pytest.raises(IonError, match="not an ion tokenizer"):
        Tokenizer.from_bytes(data)


def test_a_file_with_the_basic_keys_is_a_classic_tokenizer():
    tokenizer = Tokenizer.from_bytes(orjson.dumps(BASIC))
    text = "We  don't, GOING\nto abé 2026"
    ids = tokenizer.encode(text)
    assert ids == [2, 6, 7, 5, 3, 4, 1, 8] == tokenizer.encode_batch([text])[0].tolist()
    assert tokenizer.decode(ids) == "we don't , going to ab <unk> 2026"
    assert [text[token.start : token.end] for token in tokenizer.tokens(text)][3] == "GOING\nto"
    assert not tokenizer.lossless
    assert Tokenizer.from_bytes(tokenizer.to_bytes()).get_vocab() == BASIC["vocab"]


def test_a_file_with_the_basic_keys_streams_and_explains_but_is_not_adapted():
    tokenizer = Tokenizer.from_bytes(orjson.dumps(BASIC))
    ids = tokenizer.encode("We going to abé b") * 50
    assert tokenizer.decode(ids).startswith("we going to ab <unk> b we")
    decoder = StreamDecoder(tokenizer)
    assert "".join(map(decoder.step, ids)) + decoder.finish() == tokenizer.decode(ids)
    assert list(tokenizer.steps("We going to ab"))[-1].pieces == ("we", "going to", "a", "b")
    with pytest.raises(IonError, match="four-key file"):
        split_prompt(tokenizer, "We")
    with pytest.raises(IonError, match="can be iterated"):
        iterate(tokenizer, ["we"])
