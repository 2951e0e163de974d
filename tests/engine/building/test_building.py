import itertools
import os
import string
import subprocess
import sys

import pytest

from ion_engine import Cancelled, IonError, Tokenizer, build, families
from ion_engine.building.pipeline import count, count_sample, read_sample
from ion_engine.building.sampling import merge, scan, texts_of
from ion_engine.building.settings import Settings
from ion_engine.corpus import Continuation
from ion_engine.evaluation.sizes import Explorer
from ion_engine.runtime.events import Counted, Job, LayerProgress, SelectionProgress
from tests.support import HARD_TEXTS, make_prose

UNSEEN = make_prose(10, seed=9)


def size_on(tokenizer, texts):
    return sum(map(len, tokenizer.encode_batch(texts)))


def classes_in(tokenizer, texts):
    return {tokenizer.token_class(id) for text in texts for id in tokenizer.encode(text)}


def test_fewer_tokens_than_bpe_on_unseen_text(tokenizer, prose):
    assert size_on(tokenizer, UNSEEN) < 0.75 * size_on(families.train("bpe", prose, 800), UNSEEN)


def test_swapping_lowers_the_tokens_and_beats_one_pass(tokenizer, prose):
    events = []
    build(prose, 800, progress=events.append)
    rates = [event.tokens_per_word for event in events if isinstance(event, SelectionProgress)]
    assert rates[-1] < 0.97 * rates[0]
    assert size_on(tokenizer, UNSEEN) < size_on(build(prose, 800, selection="classic"), UNSEEN)


@pytest.mark.parametrize("cap", [261, 262, 300, 1001])
def test_the_cap_is_met_exactly(prose, cap):
    tokenizer = build(iter(prose), cap, special_tokens=["<mask>"])
    assert tokenizer.vocab_size == cap
    assert tokenizer.special_tokens == {"<pad>": 0, "<unk>": 1, "<bos>": 2, "<eos>": 3, "<mask>": 4}


def test_vocabularies_around_sixteen_bits():
    words = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    text = " ".join(itertools.islice(words, 66_000))
    candidates = count([text], Settings(selection="classic"), Job())
    for cap in (65_535, 65_536, 65_537):
        tokenizer = Tokenizer.from_bytes(candidates.select(Job(), cap).to_bytes())
        ids = tokenizer.encode_batch([text])[0]
        assert (tokenizer.vocab_size, ids.max()) == (cap, cap - 1)
        assert tokenizer.decode(ids) == text


def test_a_small_corpus_gives_a_smaller_tokenizer():
    tokenizer = build(["hello world"], 10**12)
    assert tokenizer.vocab_size < 300
    assert [token.token for token in tokenizer.tokens("hello world")] == ["##hello", "world"]


def test_the_same_file_across_threads_and_hash_seeds(prose):
    code = (
        "import sys, ion_engine, tests.support as s;"
        "sys.stdout.buffer.write(ion_engine.build(s.make_prose(900), 800, threads=3).to_bytes())"
    )
    other = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert other == build(make_prose(900), 800, threads=1).to_bytes()


def test_selecting_again_gives_what_a_build_would(tokenizer, prose):
    candidates = count(prose, Settings(max_vocab=500), Job())
    assert candidates.select(Job()).vocab_size == 500
    assert candidates.select(Job(), 800).to_bytes() == tokenizer.to_bytes()


def test_a_capped_build_matches_bytes_and_one_that_cannot_avoid_cut_words_does_not(tokenizer, prose):
    everything = count(prose, Settings(take_needed=True), Job())
    assert (tokenizer.vocabulary.rules.match, everything.select(Job()).vocabulary.rules.match) == (
        "bytes",
        "words",
    )
    assert everything.select(Job(), 800).to_bytes() == tokenizer.to_bytes()
    assert Settings(selection="classic").rules.match == Settings(match="words").rules.match == "words"
    assert Settings(match="words", implicit_space=True).format_1


def test_a_prefix_is_nearly_as_good_as_a_direct_build(tokenizer, prose):
    assert size_on(tokenizer.truncated(530), UNSEEN) < 1.08 * size_on(build(prose, 530), UNSEEN)
    with pytest.raises(IonError, match="below 260"):
        tokenizer.truncated(259)


@pytest.mark.parametrize("implicit_space", [False, True])
def test_take_needed_uses_no_fallback_on_its_corpus(prose, implicit_space):
    overlapping = ["So.  Then\n    in 19\n", "in 19"] * 4 + ["So. Quietly\n  rarely in 1987 =====,"]
    corpus = [*prose, *(text for text in HARD_TEXTS if "<eos>" not in text), *overlapping, "3rd a.m."]
    tokenizer = build(corpus, take_needed=True, implicit_space=implicit_space)
    assert classes_in(tokenizer, [*corpus, "rd", " m"]) == {"phrase", "word"}


def test_take_needed_spells_an_unseen_word_in_fragments(prose):
    assert len(build(prose, take_needed=True).encode("xlorvenshaing")) <= 4


def test_the_classic_recipe(prose):
    tokenizer = build(prose, 700, classic=True)
    assert not tokenizer.lossless and tokenizer.vocab_size <= 700
    assert tokenizer.encode("As  SOON\nas") == tokenizer.encode("as soon as")
    assert [token.token for token in tokenizer.tokens("Housez")] == ["h", "##o", "##u", "##s", "##e", "##z"]
    assert tokenizer.decode(tokenizer.encode(" Zoë\t🦊 ")) == "zoë 🦊"
    assert tokenizer.compiled_encoder.encode(UNSEEN[0]) == tokenizer.codec.encode(UNSEEN[0])


def test_no_layers_means_no_phrases(prose):
    assert "phrase" not in build(prose, 500, max_phrase_layers=0).vocabulary.classes


@pytest.mark.parametrize("kind", [Counted, LayerProgress, SelectionProgress])
def test_a_build_can_be_cancelled(prose, kind):
    seen = []
    with pytest.raises(Cancelled):
        build(prose, 500, progress=seen.append, cancel=lambda: any(isinstance(e, kind) for e in seen))
    assert isinstance(seen[-1], kind)


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([], {}, "empty"),
        ([""], {}, "empty"),
        ([b"bytes"], {}, "holds a bytes"),
        (["a"], {"max_vocab": 259}, "minimum is 260"),
        (["a"], {"phrase_threshold": float("nan")}, "from -1 to 1"),
        (["a"], {"max_phrase_layers": 7}, "0 to 6"),
        (["a"], {"discovery": "magic"}, "native or gensim"),
        (["a"], {"special_tokens": ["<0x41>"]}, "raw bytes"),
        (["a"], {"special_tokens": "<mask>"}, "a list"),
        ("corpus.txt", {}, "pass Corpus"),
        (["a"], {"max_memory": "1GB"}, "whole number"),
        (["a"], {"threads": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused(texts, options, message):
    with pytest.raises(IonError, match=message):
        build(texts, **options)


def test_a_sample_is_bounded_even_and_the_same_however_it_is_merged(monkeypatch):
    monkeypatch.setattr("ion_engine.building.sampling.sample_bytes", lambda _: 700_000)
    settings = Settings(take_needed=True)
    parts = [[*make_prose(400, seed), f"only{'x' * seed}"] for seed in range(4)]
    sample = scan(enumerate(parts), settings, Job())
    merged = merge(*[scan([part], settings, Job()) for part in enumerate(parts)][::-1])
    assert sample.kept <= 700_000 < sample.total_bytes / 2
    assert len({block.position[0] for block in sample.blocks}) >= 3
    tokenizer = count_sample(sample, settings, job=Job()).select(Job())
    assert tokenizer.to_bytes() == count_sample(merged, settings, job=Job()).select(Job()).to_bytes()
    assert "fallback" not in classes_in(
        tokenizer, ["".join(part[::7] + part[-1:]) for part in parts[:1]] + [p[-1] for p in parts]
    )


def test_a_huge_run_is_counted_but_not_kept():
    sample = read_sample(["(" + " " * 3_000_000 + "a"], Settings(), Job())
    assert sample.total_bytes == 3_000_002 and sample.kept < 5_000


def test_what_is_kept_of_a_run_does_not_follow_its_length():
    def sample_of(pieces):
        return read_sample(
            ["(" + " " * 2**19, *[Continuation(" " * 2**19)] * pieces, Continuation("a")], Settings(), Job()
        )

    short, long = sample_of(1), sample_of(200)
    assert texts_of(short) == texts_of(long) and long.total_bytes == 201 * 2**19 + 2


def test_the_sample_follows_the_size_and_the_slider_gives_what_a_build_would(monkeypatch):
    monkeypatch.setattr("ion_engine.building.sampling.MIN_SAMPLE_BYTES", 200_000)
    monkeypatch.setattr("ion_engine.building.sampling._BYTES_PER_TOKEN", 500)
    texts, events = make_prose(400), []
    explorer = Explorer.build(texts, Settings(max_vocab=400), Job(events.append))
    assert explorer.exact(900, Job()).to_bytes() == build(texts, 900, progress=events.append).to_bytes()
    small, large = (event.sampled_bytes for event in events if isinstance(event, Counted))
    assert small <= 200_000 < large <= 450_000
