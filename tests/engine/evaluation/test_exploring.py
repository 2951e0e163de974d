import pytest
from hypothesis import given
from hypothesis import strategies as st

from ion_engine import IonError, build
from ion_engine.building.settings import Settings
from ion_engine.corpus.split import hold_out
from ion_engine.evaluation import measure, sizes
from ion_engine.evaluation.describing import Catalogue
from ion_engine.evaluation.sizes import Explorer
from ion_engine.runtime.events import Job
from ion_engine.runtime.text import beginning
from tests.support import texts


@pytest.fixture(scope="module", params=[False, True], ids=["format 2.0", "format 1.0"])
def explorer(prose, request):
    explorer = Explorer.build(iter(prose), Settings(max_vocab=800, implicit_space=request.param), Job())
    explorer.prepare(Job())
    return explorer


@pytest.mark.parametrize("size", [500, 800, 1100])
def test_exact_is_what_a_build_writes(explorer, prose, size):
    assert (
        explorer.exact(size, Job()).to_bytes()
        == build(prose, size, implicit_space=explorer.settings.implicit_space).to_bytes()
    )


def test_estimates_are_measured_on_held_out_text_and_interpolated(explorer, prose):
    train, test = hold_out(prose)
    large = build(train, sizes.LARGEST_ESTIMATE, implicit_space=explorer.settings.implicit_space)
    low, high = (measure(large.truncated(size), test).tokens_per_word for size in (400, 800))
    assert [explorer.tokens_per_word(size) for size in (400, 800)] == pytest.approx([low, high])
    assert low > explorer.tokens_per_word(600) > high


@given(text=texts, size=st.integers(260, 3000))
def test_split_gives_the_stand_ins_tokens(explorer, text, size):
    estimate = explorer.estimate(size)
    assert explorer.split(text, size) == (estimate.tokens(text), estimate.vocab_size)


def test_a_tokenizer_without_its_corpus_can_only_be_cut_down(tokenizer):
    explorer = Explorer(tokenizer)
    assert explorer.exact(500, Job()).to_bytes() == tokenizer.truncated(500).to_bytes()
    assert explorer.tokens_per_word(500) is None
    with pytest.raises(IonError, match="build from a corpus"):
        explorer.exact(801, Job())


def test_the_excerpt_of_a_large_corpus_is_bounded_and_not_its_head(prose, monkeypatch):
    monkeypatch.setattr(sizes, "EXCERPT_CHARACTERS", 400_000)
    documents = [f"{copy} {text}" for copy in range(20) for text in prose]
    excerpt = Explorer.build(documents, Settings(max_vocab=300, max_phrase_layers=0), Job()).excerpt
    assert not excerpt.whole and 0 < sum(map(len, excerpt.texts)) <= 400_000
    assert documents.index(excerpt.texts[-1]) > len(documents) / 2


def test_beginning_reads_no_further_than_it_must():
    source = iter(["abc", "defg", "hi"])
    assert beginning(source, 5) == ["abc", "de"]
    assert list(source) == ["hi"]


def test_the_catalogue_finds_ids_and_sorts_by_what_is_saved(tokenizer, prose):
    catalogue = Catalogue(tokenizer)
    assert catalogue.find("#300") == [300]
    catalogue.measure(prose, Job())
    catalogue.names = [*catalogue.names[:280], "#30", *catalogue.names[281:]]
    assert catalogue.find("#30", order="tokens saved")[0] == 30
    saved = [catalogue.saved[id] for id in catalogue.find(order="tokens saved")]
    assert saved[0] > 0 and saved == sorted(saved, reverse=True)
