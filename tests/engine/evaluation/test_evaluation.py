import csv
import json
from dataclasses import replace

import pytest

from ion_engine import BPETokenizer, Cancelled, IonError, Tokenizer, build
from ion_engine.building import pipeline
from ion_engine.building.settings import Settings
from ion_engine.corpus.split import hold_out
from ion_engine.evaluation import BenchmarkReport, Measured, benchmark, compare, measure, stats
from ion_engine.evaluation.describing import Catalogue
from ion_engine.families import Training, train
from ion_engine.runtime.events import Job, Notice
from ion_engine.tokenizer.formats.v1.rule import Rules
from ion_engine.tokenizer.formats.vocabulary import Vocabulary


def small_ion(words, phrases):
    entries = [(piece, "fallback") for piece in Rules().alphabet]
    entries += [(word, "word") for word in words] + [(phrase, "phrase") for phrase in phrases]
    return Tokenizer(Vocabulary.of(Settings().specials, entries, Rules()))


@pytest.fixture(scope="module")
def small():
    return small_ion([b" as", b" soon", b" we", b" so"], [b" as soon as", b" as we", b" soon,"])


def test_measures_by_hand(small):
    found = measure(small, iter(["as soon as we é", "", "as soon as"]))
    assert (found.documents, found.bytes, found.words, found.tokens) == (2, 26, 8, 6)
    assert found.class_tokens == {"phrase": 2, "word": 1, "fallback": 3, "special": 0}
    assert (found.tokens_per_word, found.fallback_share, found.round_trip_rate) == (0.75, 0.5, 1)
    assert (found.vocabulary_used, found.unused_tokens) == (5 / small.vocab_size, small.vocab_size - 5)


def test_the_word_ends_and_line_starts_inside_a_token(small):
    found = measure(small, ["as soon as we\nso so"])
    assert (found.word_ends, found.spanned_word_ends) == (5, 2)
    tokenizer = build(["so.\nWe"] * 5, 300, split_lines=False)
    both = measure(tokenizer, ["so.\nWe"]) + measure(tokenizer, ["a\n\nb\nc\nd\n"])
    assert (both.line_starts_inside, both.word_ends_inside) == (1 / 4, 1 / 5)


def test_stats_list_the_longest_tokens(small):
    assert [token.text for token in stats(small, top=2).longest] == ["as soon as", "soon"]


def test_a_lossy_tokenizer_is_found_out():
    found = stats(BPETokenizer({"a</w>": 0}), ["a a", "A b"])
    assert (found.lossy, found.measurement.round_trip_rate, found.measurement.unknown_share) == (
        True,
        0.5,
        0.25,
    )


def test_tokens_saved_are_what_removing_the_token_costs(small):
    texts = ["as soon as", "as soon as", "soon"]
    catalogue = Catalogue(small)
    catalogue.measure(texts, Job())
    saved = catalogue.saved
    assert saved[small.token_to_id("as soon as")] == 2 * (3 - 1)
    assert saved[small.token_to_id("soon")] == len([" so", "o", "n"]) - 1
    assert sum(saved) == 6


def test_stats_list_classes_lengths_and_the_best_phrases(small):
    found = stats(small, ["as we as soon as we as we as we"])
    assert found.classes == {"phrase": 3, "word": 4, "fallback": 256, "special": 4}
    assert found.phrase_lengths == {1: 1, 2: 1, 3: 1}
    assert [phrase[1:] for phrase in found.top_phrases] == [("as we", 3, 1, 3), ("as soon as", 1, 1, 2)]


def test_compare_matches_tokens_by_their_text(small, prose):
    other = small_ion([b" as", b" they"], [b" as we", b" as they"])
    found = compare([small, other], iter(["as soon as we"]), text="as we")
    assert (found.shared.tokens, found.shared.example_phrases) == (258, ["as we"])
    assert [(entry.unique.tokens, entry.unique.phrases) for entry in found.entries] == [(5, 2), (2, 1)]
    assert [entry.result.measurement.tokens for entry in found.entries] == [2, 7]
    assert [len(entry.split) for entry in found.entries] == [1, 1]
    superbpe = train("superbpe", prose, 800)
    assert "as soon as" in compare([small, superbpe]).shared.example_phrases


def test_no_words_is_an_error(small):
    with pytest.raises(IonError, match="empty"):
        measure(small, [" \n"])


@pytest.fixture(scope="module")
def sweep(prose):
    events, counted = [], []
    count = pipeline.count
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            pipeline, "count", lambda texts, *a, **k: counted.append(texts) or count(texts, *a, **k)
        )
        report = benchmark(prose, None, [600, 400], against=["bpe", "word"], progress=events.append)
    return report, events, counted


def test_a_sweep_counts_once_and_equals_separate_builds(sweep, prose):
    report, _, counted = sweep
    training, test = hold_out(prose)
    assert counted.count(training) == 1
    for size, (ion, bpe, _) in report.by_size().items():
        assert ion.measurement == measure(build(training, max_vocab=size), test)
        assert bpe.measurement == measure(train("bpe", training, size), test)


def test_results_arrive_as_events(sweep):
    report, events, _ = sweep
    announced = [event for event in events if isinstance(event, Training | Measured)]
    assert [event.family for event in announced[::2]] == [result.name for result in report.results]
    assert announced[1::2] == [Measured(result, done, 6) for done, result in enumerate(report.results, 1)]


def test_verdicts_mark_unfair_pairs_and_admit_losses(sweep):
    ion, bpe, word = sweep[0].by_size()[400]
    fair, unfair = sweep[0].verdicts(400)
    assert "fewer tokens than bpe" in fair.sentence and "like for like" not in fair.sentence
    assert word.marks == ["lossy"] and "word is lossy" in unfair.sentence
    halved = replace(
        bpe, vocab_size=900, measurement=replace(ion.measurement, tokens=ion.measurement.tokens // 2)
    )
    ((sentence, loses),) = BenchmarkReport([ion, halved]).verdicts(400)
    assert loses and sentence.startswith("ion loses to bpe") and "400 and 900" in sentence
    assert halved.marks == ["other size"]
    assert halved.attention_change(ion) == pytest.approx(-0.75, abs=0.01)


def test_json_and_csv_hold_the_same_rows(sweep, tmp_path):
    sweep[0].save(tmp_path / "results.json")
    sweep[0].save(tmp_path / "results.CSV")
    rows = json.loads((tmp_path / "results.json").read_text())["results"]
    table = list(csv.DictReader((tmp_path / "results.CSV").read_text().splitlines()))
    assert len(rows) == 6
    assert table == [{key: str(value) for key, value in row.items()} for row in rows]


def test_test_text_that_is_all_trained_on_is_refused(prose):
    with pytest.raises(IonError, match="All of the test text is also in the training"):
        benchmark(prose[:3], ["".join(prose[:2])])


def test_superbpe_gets_the_limits_of_the_ion_beside_it():
    texts = [f"Line {number} ends here. So it does.\nThen it goes on.\n" for number in range(300)]

    def tokens(**options):
        report = benchmark(texts, sizes=400, against="superbpe", settings=Settings.of(**options))
        return report.results[1].measurement.tokens

    assert tokens(shortest=True) < tokens(split_sentences=False) < tokens() < tokens(digits="single")


def test_take_needed_sets_the_size_and_shared_text_is_left_out(prose):
    events = []
    settings = Settings(take_needed=True)
    ion, byte = benchmark(
        prose[:3], prose[2:4], against="byte", settings=settings, progress=events.append
    ).results
    assert byte.requested_size == ion.vocab_size and byte.measurement.tokens == len(prose[3].encode())
    assert any(isinstance(event, Notice) and "also in the training" in event.message for event in events)


def test_a_benchmark_stops_when_cancelled(prose):
    events = []
    with pytest.raises(Cancelled):
        benchmark(prose, None, 400, progress=events.append, cancel=lambda: Training("bpe", 400) in events)
    assert [event.result.name for event in events if isinstance(event, Measured)] == ["ion"]
