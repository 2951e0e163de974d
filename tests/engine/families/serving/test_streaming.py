import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine import IonError, StreamDecoder, Tokenizer
from tests.engine.support.kinds import each_kind, loaded, own
from tests.engine.support.made_up import dense_texts, made_up, of_tokens
from tests.support import HARD_TEXTS, texts

pytestmark = pytest.mark.usefixtures("each_encoder")

MADE_UP = made_up(HARD_TEXTS)
BYTES = of_tokens()
_telling = [
    MADE_UP.vocabulary.pieces.index(bytes([byte])) for byte in b"  \n('a.\xc3\xa9\xe2\x80\x9c\xed\xa0"
]
any_ids = st.lists(st.sampled_from([*_telling, 3]) | st.integers(0, MADE_UP.vocab_size - 1), max_size=40)


def streamed(tokenizer, ids, **options):
    decoder = StreamDecoder(tokenizer, **options)
    return [*map(decoder.step, ids), decoder.finish()]


@settings(max_examples=200)
@given(ids=any_ids, skip=st.booleans())
def test_any_ids_add_up_to_decode(ids, skip):
    assert "".join(streamed(MADE_UP, ids, skip_special_tokens=skip)) == MADE_UP.decode(ids, skip)


@given(text=dense_texts | texts)
def test_text_comes_back_and_at_most_a_space_and_a_character_lag(text):
    ids = BYTES.encode(text)
    parts = streamed(BYTES, ids)
    assert "".join(parts) == text
    for count in range(min(len(ids), 60)):
        assert BYTES.decode(ids[:count]).removeprefix("".join(parts[:count])).rstrip("\ufffd") in ("", " ")


@each_kind
def test_each_kind_streams_what_it_decodes(kind):
    tokenizer = own(kind)
    special = tokenizer.all_special_ids[:1]
    for text in [*HARD_TEXTS, "They walked out of the house"]:
        for ids in (tokenizer.encode(text), [*special, *tokenizer.encode(text), *special]):
            for skip in (False, True):
                pieces = streamed(loaded(kind), ids, skip_special_tokens=skip)
                assert "".join(pieces) == tokenizer.decode(ids, skip)


def test_a_character_comes_whole_and_a_space_waits_only_after_an_opening_mark():
    assert streamed(BYTES, BYTES.encode("🦊")) == ["", "", "", "", "🦊", ""]
    assert streamed(BYTES, BYTES.encode("a (b( 1")) == ["", "a", " ", "(", "", "b", "(", "", " 1", ""]


def test_a_decoder_survives_a_bad_id_and_serves_again_after_finish():
    decoder = StreamDecoder(BYTES)
    with pytest.raises(IonError, match="out of range"):
        decoder.step(-1)
    for _ in range(2):
        assert "".join(map(decoder.step, BYTES.encode("a ( "))) + decoder.finish() == "a ( "


def test_a_four_key_file_streams_too():
    classes = {"special": ["<unk>"], "phrase": ["going to"], "word": ["go"], "fallback": ["a", "b"]}
    vocab = {name: id for id, name in enumerate(name for names in classes.values() for name in names)}
    document = {"version": "1.0", "vocab_size": 5, "vocab": vocab, "token_classes": classes}
    assert (
        "".join(streamed(Tokenizer.from_bytes(orjson.dumps(document)), [1, 3, 4, 2, 0]))
        == "going to ab go <unk>"
    )
