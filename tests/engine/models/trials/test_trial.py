import random
import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import orjson
import pytest

import ion_engine
from ion_engine import Cancelled, IonError
from ion_engine.corpus import Corpus, Mix
from ion_engine.models.trials.budget import TrialBudget
from ion_engine.models.trials.cuts import extra_bits
from ion_engine.models.trials.entries import Entry, folder_names
from ion_engine.models.trials.passages import Passages
from ion_engine.models.trials.planning import Planner
from ion_engine.models.trials.results import Learning, Scored, TokenizerResult, TrialReport
from ion_engine.runtime.events import Job
from tests.engine.support.tiny_models import pretend_gpu
from tests.support import make_prose

TEST = make_prose(documents=5, seed=9)
TINY = {"test": TEST, "flops": 1e10, "seeds": 1, "depth": 1}


@pytest.fixture(scope="module")
def texts():
    return make_prose(documents=120, seed=2)


@pytest.fixture(scope="module")
def finished(texts, tokenizer, tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("models")
    return ion_engine.trial(texts, tokenizer=tokenizer, output=folder, **TINY), folder


def test_the_trial_stays_a_function_and_its_results_need_no_torch():
    code = (
        "import sys, ion_engine, ion_engine.models.trials.running, ion_tui.display.trial;"
        "assert callable(ion_engine.trial) and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.training
def test_each_tokenizer_gets_the_same_size_and_flops(finished):
    report, folder = finished
    ion, bpe = report.results
    assert (ion.name, bpe.name, ion.vocab_size) == ("ion", "bpe", bpe.vocab_size)
    for result in report.results:
        assert result.flops == pytest.approx(1e10, rel=0.015)
        assert result.flops == result.tokens * (6 * (12 * 32**2 + result.vocab_size * 32) + 12 * 128 * 32)
        assert result.curve[-1][1] < 0.8 * result.curve[0][1]
    assert orjson.loads((folder / "trial.json").read_bytes())["results"][1]["flops"] == bpe.flops
    assert report.rival_at_half > bpe.bits_per_byte and report.worth * report.change < 0


@pytest.mark.training
@pytest.mark.parametrize("side", [0, 1])
def test_a_kept_model_is_a_stock_one_with_the_reported_score(finished, texts, side):
    pytest.importorskip("transformers.models.nanochat")
    from ion_engine.inference import TextModel
    from ion_engine.models.loading import load_model
    from ion_engine.models.scoring import total_bits
    from ion_engine.models.trials.learner import windows_of

    report, result = finished[0], finished[0].results[side]
    folder = str(finished[1] / result.folder)
    (model, _), tokenizer = load_model(folder), ion_engine.load(folder)
    test = Passages.of(texts, TEST, 10**7, Job()).test
    rows = [row for text in test for row in windows_of([3, *tokenizer.encode(text)], 128)]
    bits = total_bits(model, rows, Job())
    assert bits / len("".join(test).encode()) == pytest.approx(result.bits_per_byte, rel=1e-3)
    assert sum(each.numel() for each in model.parameters()) == result.parameters
    assert report.scored_bytes == len("".join(test).encode())
    likely, unlikely = TextModel.from_pretrained(folder).log_probabilities([("We", " walk"), ("We", " wlak")])
    assert likely > unlikely


@pytest.mark.training
@pytest.mark.parametrize("compiled", [False, True])
def test_a_cancelled_trial_resumes_within_a_model(
    finished, texts, tokenizer, compiled, monkeypatch, tmp_path
):
    import torch

    graphs = []
    if compiled:  # traced as ever, but run without a C++ compiler

        def backend(graph, _):
            graphs.append(graph)
            return graph

        monkeypatch.setattr("ion_engine.models.trials.learner.COMPILE_FLOPS", {"cpu": 0, "cuda": 0})
        monkeypatch.setattr("shutil.which", lambda name: name)
        monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setattr("ion_engine.models.trials.running.cache_dir", lambda: tmp_path)
    seen = []

    def run(**options):
        return ion_engine.trial(
            texts, tokenizer=tokenizer, against=(), progress=seen.append, **TINY, **options
        )

    with pytest.raises(Cancelled):
        run(cancel=lambda: sum(isinstance(event, Learning) for event in seen) >= 5)
    seen.clear()
    assert run().results[0] == finished[0].results[0]
    fractions = [event.fraction for event in seen if isinstance(event, Learning)]
    assert fractions[0] > 5 * (fractions[1] - fractions[0])
    assert isinstance(seen[-1], Scored) and bool(graphs) == compiled
    assert not list(tmp_path.glob("trials/*"))


@pytest.mark.training
@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_the_quicker_loss_is_the_plain_one(has_bfloat16, monkeypatch):
    torch = pytest.importorskip("torch")
    from ion_engine.models.trials import loss

    monkeypatch.setattr(loss, "has_bfloat16", lambda device: has_bfloat16)
    monkeypatch.setattr(loss, "mixed_precision", nullcontext)
    torch.manual_seed(0)
    inputs = torch.randn(150, 32, requires_grad=True), torch.randn(301, 32, requires_grad=True)
    targets = torch.randint(301, (150,))
    losses = [3 * each(*inputs, targets) for each in (loss.plain_loss, loss.tabulated_loss)]
    assert losses[0].item() == pytest.approx(losses[1].item(), rel=0.002)
    for plain, quick in zip(*(torch.autograd.grad(each, inputs) for each in losses), strict=True):
        assert (plain - quick).norm() < 0.02 * plain.norm()


@pytest.mark.training
@pytest.mark.parametrize("length", [1, 2, 17, 18, 100])
def test_windows_score_each_token_once(length):
    pytest.importorskip("torch")
    from ion_engine.models.trials.learner import windows_of

    rows = list(windows_of(list(range(length)), 16))
    assert [id for row in rows for id in row.scored] == list(range(1, length))
    assert all(given[-1] + 1 == scored[0] and len(given + scored) <= 17 for given, scored in rows)


def test_no_passage_is_on_both_sides_or_comes_twice(texts):
    for test in (None, texts[:10]):
        train, held_out, _ = Passages.of(texts * 2, test, 10**7, Job())
        assert len({*train, *held_out}) == len(train) + len(held_out)
        assert len("".join(train + held_out)) == len("".join(texts))


def test_the_sample_is_even_and_keeps_the_order_of_the_corpus(texts):
    forwards, backwards = (Passages.of(each, texts[:5], 60_000, Job()) for each in (texts, texts[::-1]))
    assert set(forwards.train) == set(backwards.train)
    places = list(map("".join(texts).index, forwards.train))
    assert places == sorted(places)
    assert 45_000 < len("".join(forwards.train)) < 66_000


@pytest.mark.parametrize("size", [300, 4096, 20_000, 150_000])
def test_any_budget_that_is_accepted_gives_equal_flops(size):
    planner = Planner([Entry("ion"), Entry("bpe", size=size)], 1, None, None, None)
    for flops in (planner.least_flops() * 1.7**power for power in range(30)):
        if planner.is_enough(budget := planner.budget(flops)):
            spent = [
                budget.tokens(each) * budget.model.flops_per_token(each) for each in planner.sizes(budget)
            ]
            assert max(spent) < 1.03 * min(spent)


def test_a_default_budget_shrinks_to_the_text():
    planner = Planner([Entry("ion")], 1, None, None, None)
    budget = planner.within(planner.budget(1e12), 500_000)
    assert 250_000 < 6 * budget.tokens(budget.vocab_size) <= 500_000


@pytest.mark.parametrize("shortest", [False, True])
def test_superbpe_gets_the_limits_of_ions_tokenizer(shortest):
    passages = Passages(["It rained. We left.\n" * 300], [], [])
    ours = Entry("ion").built(passages, 300, {"shortest": shortest}, None, Job())
    rival = Entry("superbpe").built(passages, 300, {}, ours, Job())
    assert any(". W" in rival.decode([id]) for id in range(len(rival))) == shortest


def test_folders_are_plain_and_distinct():
    names = ["ion", "./ion", "bpe:8192", "../a b/tokenizer.json", "语"]
    assert folder_names(list(map(Entry, names))) == ["ion", "ion_", "bpe-8192", "a-b-tokenizer", "_"]


def report_of(*scores):
    results = [
        TokenizerResult(f"n{at}", 1, sum(each) / len(each), each, {}, {}, 4, 1, 1, 1, 1, 1, "", [])
        for at, each in enumerate(scores)
    ]
    return TrialReport(results, TrialBudget.of(1e12), 1, True, 1, 1)


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        (([1.90, 1.91, 1.92], [1.95, 1.96, 1.97]), "better"),
        (([1.90, 1.91, 1.92], [1.91, 1.92, 1.93]), "too close to tell"),
        (([1.90, 1.91, 1.92], [1.95, 1.96, 1.97], [1.85, 1.86, 1.87]), "worse"),
        (([1.0], [2.0]), "too close to tell"),
    ],
)
def test_the_verdict_is_against_the_best_rival_and_the_spread(scores, verdict):
    from ion_tui.display.trial import verdict as sentence

    assert report_of(*scores).verdict == verdict
    assert verdict in sentence(report_of(*scores))


@pytest.mark.parametrize(
    ("extra", "verdict", "rival"),
    [
        (({"after a word": 9, "line start": 1}, {}, {}), "better", "n1"),
        (({"line start": 1.1}, {}, {}), "unsafe at cuts", "n1"),
        (({"after a sentence": 20}, {}, {}), "unsafe at cuts", "n1"),
        (({}, {"line start": 5}, {}), "better", "n2"),
    ],
)
def test_no_tokenizer_is_better_while_it_fails_where_prompts_end(extra, verdict, rival):
    from ion_tui.display.trial import verdict as sentence

    report = report_of([1.80, 1.81], [1.90, 1.91], [2.00, 2.01])
    results = [replace(result, extra_bits=each) for result, each in zip(report.results, extra, strict=True)]
    report = replace(report, results=results)
    assert (report.verdict, report.rival.name) == (verdict, rival)
    assert ("ion is better" in sentence(report)) == (verdict == "better")
    if verdict != "better":  # nor as a rival
        assert replace(report, results=results[1::-1]).verdict == verdict


def test_extra_bits_are_the_mean_cost_of_encoding_apart():
    class Joining:
        def encode(self, text):
            return re.findall(r"(?s):\n +|.", text)

    def bits(rows):
        return 3 * sum(map(len, rows))

    extra = extra_bits(bits, Joining(), ["if x:\n  y\nz", "Go. Now"])
    assert extra == {"line start": 3 * 3 / 2, "after a sentence": 0, "after a word": 0}
    assert list(extra_bits(bits, Joining(), ["one line"])) == ["after a word"]


@pytest.mark.parametrize(
    ("ion", "half", "worth", "said"),
    [
        (1.95, 2.1, 2**0.5 - 1, "with 41% more training"),
        (2.05, 2.1, 0.5**0.5 - 1, "with 29% less training"),
        (1.0, 2.0001, 1, "with at least 100% more training"),
        (1.95, 1.99, None, "To write a byte"),
    ],
)
def test_a_difference_is_worth_its_share_of_a_doubling(ion, half, worth, said):
    from ion_tui.display import trial as shown

    report = replace(report_of([ion], [2.0]), rival_at_half=half)
    assert report.worth == pytest.approx(worth)
    assert said in next(shown.worth(report)).plain


@pytest.mark.training
def test_a_mix_is_scored_by_source_on_the_device_asked_for(texts, tmp_path, monkeypatch):
    pretend_gpu(monkeypatch)
    draw = random.Random(0)
    noise = "\n".join("".join(draw.choices("qxzjkv ", k=70)) for _ in range(500))
    for name, text in {"prose": "".join(texts), "noise": noise, "tiny": "Too short to split."}.items():
        (tmp_path / name).write_text(text)
    weights = {"prose": 100, "noise": 100, "tiny": 0.01}
    mix = Mix((Corpus(tmp_path / name), weight, name) for name, weight in weights.items())
    options = TINY | {"test": None, "against": (), "max_vocab": 600, "output": tmp_path / "out"}
    (result,) = ion_engine.trial(mix, device="CPU", **options).results
    assert list(result.by_source) == ["prose", "noise"]
    assert result.by_source["prose"] < result.bits_per_byte < result.by_source["noise"]


@pytest.mark.training
def test_a_batch_in_parts_has_the_gradients_of_the_whole():
    import torch

    from ion_engine.models.trials.learner import Learner, rows_at_once

    rows, found = torch.randint(300, (8, 129), generator=torch.Generator().manual_seed(0)), []
    for at_once in (8, 2):
        learner = Learner(300, TrialBudget.of(1e12), torch.device("cpu"), 0, 1)
        learner.rows_at_once = at_once
        learner.step(rows, 10)
        found.append((learner.losses, learner.optimizers[0].state[learner.model.head.weight]["exp_avg"]))
    (losses, whole), (summed, parts) = found
    assert summed == pytest.approx(losses, rel=1e-4) and (whole - parts).norm() < 0.01 * whole.norm()
    large = TrialBudget.of(7e16, 896, 12)
    assert [rows_at_once(32_768, large, memory) for memory in (1e6, 16e9, 160e9)] == [1, 4, large.batch]


def test_the_margin_is_that_of_the_t_test():
    assert report_of([1.0, 1.01, 1.02], [1.99, 2.0, 2.01]).margin == pytest.approx(0.02267 / 2, rel=1e-3)


@pytest.mark.training
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"flops": 1e6}, "too small to mean anything"),
        ({"flops": float("nan")}, "out of range"),
        ({"flops": 1e10, "max_vocab": 50_000, "tokenizer": None}, "to at least"),
        ({"flops": 1e14, "against": ()}, "needs .* MB of text"),
        ({"flops": 1e11, "time": 60}, "give one"),
        ({"test": None}, "may have seen the corpus"),
        ({"texts": [*make_prose(documents=120, seed=2), *TEST]}, "not in the training text"),
        ({"device": "cuda:99"}, "torch finds only"),
        ({"seeds": 0}, "seeds must be"),
        ({"width": 50}, "multiple of 32"),
        ({"against": "bep"}, "no family"),
        ({"against": "bpe,BPE"}, "twice"),
        ({"phrase_weight": 1}, "for a build"),
        ({"texts": ["Too short."]}, "at least 40,000 bytes"),
        ({"test": ["Too short."]}, "bytes to score"),
        ({"tokenizer": None, "lowercase": True, "max_vocab": 400}, "lossless"),
    ],
)
def test_a_trial_that_cannot_tell_anything_says_why(texts, tokenizer, options, cause, tmp_path):
    pytest.importorskip("torch")
    with pytest.raises(IonError, match=cause):
        ion_engine.trial(
            **{"texts": texts, "test": TEST, "tokenizer": tokenizer, "output": tmp_path} | options
        )


def test_without_torch_it_names_the_extra(texts, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(IonError, match="`train` extra"):
        ion_engine.trial(texts)
