import pytest

from ion_engine import IonError, Tokenizer, build, iterate
from tests.support import make_prose

NEW = [text.replace("garden", "net profit rose").replace("river", "dividend") for text in make_prose(seed=5)]


def test_appending_keeps_every_id(tokenizer):
    result = iterate(tokenizer, iter(NEW), add=50)
    assert result.tokenizer.vocabulary.names[:800] == tokenizer.vocabulary.names
    assert (result.added, result.replaced, result.held_out) == (50, [], True)
    assert {"net profit rose", "dividend"} <= set(result.tokenizer.vocabulary.names[800:])
    assert result.tokens_after < 0.9 * result.tokens_before
    assert Tokenizer.from_bytes(result.tokenizer.to_bytes()).vocab_size == 850


@pytest.mark.parametrize(("options", "size"), [({}, 880), ({"max_vocab": 801}, 801)])
def test_sizes(tokenizer, options, size):
    assert iterate(tokenizer, NEW, **options).tokenizer.vocab_size == size


def test_replacing_holds_the_size_and_lists_what_changed(tokenizer):
    result = iterate(tokenizer, NEW, add=40, replace=True)
    old, new = tokenizer.vocabulary.names, result.tokenizer.vocabulary.names
    assert result.replaced == [(id, old[id], new[id]) for id in range(800) if old[id] != new[id]]
    assert 0 < len(result.replaced) <= 40 and result.replaced[0].id >= 260
    assert result.tokens_after < result.tokens_before
    assert Tokenizer.from_bytes(result.tokenizer.to_bytes()).vocab_size == 800


def test_take_needed_takes_what_the_new_text_needs(prose):
    old = build(prose[:5], take_needed=True)
    result = iterate(old, ["Quokkas; 7% zoom"])
    assert result.tokenizer.vocabulary.pieces[: old.vocab_size] == old.vocabulary.pieces
    assert {token.token_class for token in result.tokenizer.tokens("Quokkas; 7% zoom")} == {"word"}
    assert not result.held_out


def test_a_classic_tokenizer_stays_classic(prose):
    adapted = iterate(build(prose, 600, lowercase=True, fallback="characters"), NEW, add=30).tokenizer
    assert [token.token for token in adapted.tokens("DIVIDEND")] == ["dividend"]


@pytest.mark.parametrize(
    "options",
    [{"add": 0}, {"max_vocab": 800}, {"add": 5, "max_vocab": 900}, {"add": 541, "replace": True}],
    ids=str,
)
def test_impossible_sizes_are_refused(tokenizer, options):
    with pytest.raises(IonError):
        iterate(tokenizer, NEW, **options)


def test_only_what_the_new_text_holds_is_added(tokenizer):
    assert iterate(tokenizer, [" quokka"]).tokenizer.vocabulary.names[800:] == ["quokka"]


def holding(tokenizer, text):
    return [id for id, piece in enumerate(tokenizer.vocabulary.pieces) if text in piece.lower()]


@pytest.mark.parametrize(
    ("options", "added"), [({}, 0), ({"quick": True}, 0), ({"add": 9}, 9), ({"add": 9, "replace": True}, 0)]
)
def test_removed_text_leaves_and_does_not_come_back(tokenizer, prose, options, added):
    result = iterate(tokenizer, [*prose, *NEW], remove=["GARDEN", "river"], **options)
    freed, changed = {*holding(tokenizer, b"garden"), *holding(tokenizer, b"river")}, result.replaced
    assert len(freed) > 2 and result.added == added
    assert holding(result.tokenizer, b"garden") == holding(result.tokenizer, b"river") == []
    assert "replace" in options or {change.id for change in changed} == freed
    assert any("dividend" in change.new for change in changed)
    loaded = Tokenizer.from_bytes(result.tokenizer.to_bytes())
    assert loaded.decode(loaded.encode(prose[0])) == prose[0]


@pytest.mark.parametrize("options", [{"take_needed": True}, {"implicit_space": True}, {"classic": True}])
def test_removing_keeps_the_other_ids_when_the_text_has_nothing_new(prose, options):
    old = build(prose, **options)
    result = iterate(old, ["a"], remove="garden")
    assert [change.id for change in result.replaced] == holding(old, b"garden")
    assert Tokenizer.from_bytes(result.tokenizer.to_bytes()).vocab_size == old.vocab_size


@pytest.mark.parametrize(
    ("text", "message"),
    [("Plinkett", "nothing to remove"), ("<eos>", "nothing"), ("", "from 2"), (" e", "from 2")],
)
def test_what_cannot_be_removed(tokenizer, text, message):
    with pytest.raises(IonError, match=message):
        iterate(tokenizer, NEW, remove=["garden", text])
