from collections import Counter

import numpy as np
import pytest

from ion_engine import Corpus, Mix, build
from ion_engine.building.settings import Settings
from ion_engine.corpus.split import hold_out
from ion_engine.evaluation import advice, measure
from ion_engine.evaluation.advice import Model, Surveyed, advise, survey
from ion_engine.evaluation.sizes import Explorer
from ion_engine.runtime.events import Job


def zipf(size, corpus_bytes=10**12):
    """A vocabulary whose tokens get longer with its size, and whose uses fall with their rank."""
    length = 4 * (size / 4096) ** 0.16
    return Surveyed(size, True, length, length / 6, 0.02 / np.arange(1, size + 1), corpus_bytes, False)


def test_a_survey_cuts_one_build_to_each_size_and_measures_it_on_held_out_text(prose):
    small, full = survey(prose, Settings(), [500, 10**5, 10**6], Job())
    train, test = hold_out(prose)
    tokenizer = build(train, 10**6).truncated(500)
    assert small.bytes_per_token == measure(tokenizer, test).bytes_per_token
    assert small.corpus_bytes == len("".join(prose))
    uses = Counter(id for text in prose for id in tokenizer.encode(text))
    found = advise([small, full], Model(), size=20_000)
    assert found.estimates[0].rare_tokens == sum(uses[id] < 100 for id in range(260, 500))
    assert full.size < 20_000 and not full.filled
    assert [warning.split(":")[0] for warning in found.warnings] == [
        f"Too little text for a model to learn {full.size:,} tokens",
        f"The corpus has enough text for only {full.size:,} tokens.",
    ]


def test_a_sample_stands_for_the_whole_corpus(prose, monkeypatch):
    monkeypatch.setattr(advice, "SURVEYED_BYTES", 200_000)
    documents = [f"{copy} {text}" for copy in range(10) for text in prose]
    (found,) = survey(documents, Settings(max_phrase_layers=0), [300], Job())
    assert found.sampled and found.corpus_bytes == pytest.approx(len("".join(documents)), rel=0.02)


def test_the_count_of_rare_tokens_never_falls_as_the_size_grows():
    surveyed = [zipf(size) for size in (1024, 2048, 4096)]
    for one, unused in zip(surveyed, (9, 1, 28), strict=True):
        one.uses_per_byte[:unused] = 0
    assert [one.rare_tokens for one in advise(surveyed, Model()).estimates] == [9, 9, 28]


def test_the_repeats_of_a_mix_do_not_hide_that_it_is_small(prose, tmp_path):
    (tmp_path / "a.txt").write_text("".join(prose[:30]))
    (tmp_path / "b.txt").write_text("".join(prose[30:]))
    mix = Mix([(Corpus(tmp_path / "a.txt"), 1), (Corpus(tmp_path / "b.txt"), 40)])
    explorer = Explorer.build(mix, Settings(max_vocab=400), Job())
    assert explorer.excerpt.corpus_bytes == len("".join(prose))


@pytest.mark.parametrize("count", [10**6, 30 * 10**6, 10**8, 350 * 10**6, 7 * 10**9])
@pytest.mark.parametrize("text", [10**7, 10**12])
@pytest.mark.parametrize("tied", [False, True])
def test_the_advised_size_gives_a_model_of_the_parameters_asked_for(count, text, tied):
    found = advise([zipf(size) for size in advice.SIZES], Model.with_parameters(count, tied=tied), text)
    (chosen,) = (one for one in found.estimates if one.size == found.recommended)
    assert chosen.parameters == pytest.approx(count, rel=0.05)


def test_the_figures_are_those_of_gpt_2():
    model = Model(768, 12, 1024, tied=True)
    (one,) = advise([zipf(50_257)], model).estimates
    assert one.embedding_parameters == 38_597_376
    assert one.embedding_share == pytest.approx(38.6 / 124, abs=0.005)
    assert one.flops_per_byte * one.bytes_per_token == pytest.approx(854.4e6, rel=0.001)
    assert one.words_in_context == round(1024 * one.bytes_per_token / 6)


def test_the_size_grows_with_the_model_until_the_text_runs_out():
    surveyed = [zipf(size) for size in advice.SIZES]
    shapes = ((96, 3, 64), (768, 12, 1024), (2048, 24, 2048))
    assert [advise(surveyed, Model(*shape)).recommended for shape in shapes] == [4096, 16_384, 131_072]
    assert [advise(surveyed, Model(*shape)).phrase_weight for shape in shapes] == [0.12, 0.12, 0.12]
    short = advise(surveyed, Model(), training_bytes=25 * 10**6)
    assert short.recommended == 4096 and "at 8,192, 39% of the tokens are too rare" in short.reason
    tiny = advise(surveyed, Model(), training_bytes=10**6)
    assert tiny.recommended == 4096 and "smaller sizes gave worse models" in tiny.reason
    assert advise(surveyed[:2], Model()).recommended == 2048
