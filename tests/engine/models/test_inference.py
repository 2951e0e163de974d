import math
from collections import Counter, defaultdict
from itertools import chain, product

import pytest

from ion_engine import IonError, split_prompt
from ion_engine.building.extending.write_only import writer_of
from tests.engine.export.llamas import CONFIG, random_llama
from tests.engine.support.kinds import SENTENCES, each_kind, loaded, own

torch = pytest.importorskip("torch")
from ion_engine.inference import TextModel  # noqa: E402
from ion_engine.models.predicting import TREE_MODELS  # noqa: E402

pytestmark = pytest.mark.training
STARTS = sorted({sentence[:end] for sentence in SENTENCES for end in range(len(sentence) + 1)})


def counts_model(rows, size):
    """The model that draws one of `rows`."""
    following = defaultdict(Counter)
    for row in rows:
        for end in range(len(row)):
            following[tuple(row[:end])][row[end]] += 1

    def model(ids):
        logits = torch.full((*ids.shape, size), -math.inf)
        for index, row in enumerate(ids.tolist()):
            for end in range(len(row)):
                for id, count in following.get(tuple(row[: end + 1]), {}).items():
                    logits[index, end, id] = math.log(count)
        return logits

    return model


def of_sentences(kind, sentences=SENTENCES, **options):
    tokenizer = own(kind)
    end = next(
        id for name, id in tokenizer.special_tokens.items() if name in ("<eos>", "<|endoftext|>", "</s>")
    )
    start = tokenizer.special_tokens.get("<s>", end)
    rows = [[start, *tokenizer.encode(sentence, allow_special=True), end] for sentence in sentences]
    return TextModel(counts_model(rows, len(tokenizer)), loaded(kind), **options)


def share(context, continuation, whole_words=False):
    text = context + continuation
    both = [s for s in SENTENCES if s.startswith(text) and not (whole_words and s[len(text) :][:1].isalpha())]
    return len(both) / sum(sentence.startswith(context) for sentence in SENTENCES)


@each_kind
def test_every_cut_of_counted_sentences_has_its_true_probability(kind):
    pairs = [("", text) for text in STARTS] + [(text[:-3], text[-3:]) for text in STARTS]
    pairs += [("They walked", " on"), ("They", "")]
    for pair, found in zip(pairs, of_sentences(kind).log_probabilities(pairs), strict=True):
        assert math.exp(found) == pytest.approx(share(*pair), abs=1e-5), pair


@pytest.mark.parametrize("kind", ["words", "bytes", "bpe", "read-phrases"])
def test_whole_words_leave_out_the_sentences_that_go_on_with_a_letter(kind):
    pairs = [(text[:-3], text[-3:]) for text in STARTS]
    found = of_sentences(kind).log_probabilities(pairs, whole_words=True)
    assert list(map(math.exp, found)) == pytest.approx([share(*pair, True) for pair in pairs], abs=1e-5)


@each_kind
def test_every_cut_is_completed_to_one_of_the_sentences(kind):
    model = of_sentences(kind)
    for seed, text in enumerate(STARTS[:: 1 if kind == "words" else 5]):
        assert text + model.complete(text, seed=seed) in SENTENCES


def test_completions_are_drawn_in_proportion():
    sentences = ["They walk out of the house.", "They walk out of theory.", *["They walk out of 12"] * 2]
    model = of_sentences("words", sentences)
    drawn = Counter(model.complete("They walk out o", seed=seed) for seed in range(200))
    assert drawn == pytest.approx({"f the house.": 50, "f theory.": 50, "f 12": 100}, abs=18)
    assert model.complete("They walk out o", temperature=0) == "f 12"


def test_the_greedy_flag_says_whether_greedy_text_starts_so():
    model = of_sentences("words")
    pairs = [(text[:-4], text[-4:]) for text in STARTS[::3]]
    flags = [score.greedy for score in model.scores(pairs)]
    assert flags == [model.complete(context, temperature=0).startswith(more) for context, more in pairs]
    assert len(set(flags)) == 2


def test_limits_on_a_completion():
    model = of_sentences("words", ["They walked at the theatre and out of the house."])
    assert [model.complete("They walked a", max_tokens=n) for n in range(3)] == ["", "t the", "t the the"]
    assert model.complete("They walked at the", max_tokens=1) == " the"
    assert model.complete("They walked a", stop=["house", "re and"]) == "t the theat"
    assert model.complete("They walked a", stop="at") == "t the the"  # which is not sought in the prompt
    assert list(model.stream("They walked a"))[:2] == ["t the", " the"]
    with pytest.raises(IonError, match="negative"):
        model.stream("They", temperature=-1)
    with pytest.raises(IonError, match="no probability"):
        model.complete("They walked o")


@pytest.mark.parametrize("kind", ["words", "auto words", "bpe"])
def test_a_prefilled_reply(kind):
    chat = "<|im_start|>user\nWhere?<|im_end|>\n<|im_start|>assistant\nout of the house<|im_end|>"
    model, prompt = of_sentences(kind, [chat]), chat.removesuffix("e house<|im_end|>")
    assert model.complete(prompt, allow_special=True, stop="<|im_end|>") == "e house"
    assert model.log_probability(prompt, "e house<|im_end|>", allow_special=True) == 0
    assert model.log_probability("", prompt) == -math.inf


@pytest.mark.parametrize("kind", ["write-only", "auto write-only"])
def test_a_write_only_model_is_given_the_base_ids_and_may_write_phrases_or_their_parts(kind):
    tokenizer = own(kind)
    base, phrases = tokenizer.encode, writer_of(tokenizer).encode
    prompt, parts = "It was kind of the", [" letter", " as soon as", " it was", " out of the", " door"]
    assert all(len(phrases(part)) < len(base(part)) for part in (" kind of", *parts[1:4]))
    assert base(prompt)[:-1] == split_prompt(loaded(kind), prompt).ids
    for repeats in (1, 3):  # with 3, there are too many ways to follow each
        ways = product(*({tuple(base(part)), tuple(phrases(part))} for part in parts * repeats))
        rows = [[0, *base(prompt), *chain(*way), 0] for way in ways]
        rows += [[0, *base(prompt + " road"), 0]] * len(rows)
        model, reply = TextModel(counts_model(rows, len(tokenizer)), loaded(kind)), "".join(parts) * repeats
        found = model.log_probabilities(
            (prompt, reply[:end]) for end in range(len(reply), 1, -1 * repeats**2)
        )
        assert found == pytest.approx([math.log(0.5)] * len(found), abs=1e-4)
        assert {model.complete(prompt[:-1], seed=seed) for seed in range(9)} == {"e" + reply, "e road"}


def test_start_names_the_token_that_a_text_follows():
    tokenizer = own("words")
    counted = counts_model([[2, *tokenizer.encode("one of the"), 2]], len(tokenizer))
    for start in ("<bos>", 2, [2]):
        assert TextModel(counted, tokenizer, start=start).complete("one o") == "f the"
    assert TextModel(counted, tokenizer, start=2).complete("<bos>one o", allow_special=True) == "f the"
    with pytest.raises(IonError, match="not in the vocabulary"):
        TextModel(counted, tokenizer, start="<s>")


def test_scores_are_the_sum_over_what_a_prompt_allows():
    tokenizer = own("words")
    model = random_llama(tokenizer)

    def probability(text):
        prompt = split_prompt(tokenizer, text)

        def after(ids):
            if tokenizer.decode(ids).startswith(text):
                return 1
            chances = model(torch.tensor([[3, *ids]])).logits[0, -1].double().softmax(0)
            return sum(
                chances[id].item() * after([*ids, id]) for id in prompt.allowed(ids[len(prompt.ids) :])
            )

        ids = [3, *prompt.ids]
        logs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        return math.exp(sum(logs[at, id].item() for at, id in enumerate(ids[1:]))) * after(prompt.ids)

    choices = [" at", " and", " out of th", "."]
    found = TextModel(model, tokenizer).log_probabilities(("They walked", choice) for choice in choices)
    direct = [
        math.log(probability("They walked" + choice) / probability("They walked")) for choice in choices
    ]
    assert found == pytest.approx(direct, abs=1e-3)


@pytest.mark.parametrize(
    "model_type",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name != "llama"))
        for name in [*sorted(TREE_MODELS), "bloom"]
    ],
)
def test_one_row_for_a_tree_and_a_cache_give_what_plain_calls_give(model_type):
    from transformers import AutoConfig, AutoModelForCausalLM

    tokenizer = own("bpe")
    shape = CONFIG | {"model_type": model_type, "vocab_size": 512, "initializer_range": 0.2, "head_dim": 16}
    torch.manual_seed(0)
    config = AutoConfig.for_model(**shape, pad_token_id=0, bos_token_id=0, eos_token_id=0, sliding_window=32)
    model = AutoModelForCausalLM.from_config(config)  # in training mode, so GPT-2's dropout is on
    pairs = [
        (context, more) for context in ("They walk", SENTENCES[3] * 2) for more in ("ed on", " out of the")
    ]
    shared, plain = TextModel(model, tokenizer), TextModel(lambda ids: model.eval()(ids).logits, tokenizer)
    model.train()
    assert shared.log_probabilities(pairs) == pytest.approx(plain.log_probabilities(pairs), abs=1e-3)
    assert shared.complete("They wal", max_tokens=8, seed=1) == plain.complete(
        "They wal", max_tokens=8, seed=1
    )


def test_another_vocabulary_and_a_long_text_are_refused():
    tokenizer = own("words")
    for size in (100, len(tokenizer) - 1, 300, 512):
        with pytest.raises(IonError, match=f"The model has {size} ids and the tokenizer {len(tokenizer)}"):
            TextModel(random_llama(tokenizer, vocab_size=size), tokenizer)
    model = random_llama(tokenizer, vocab_size=320, max_position_embeddings=16)
    for call in (lambda it: it.complete("z" * 16), lambda it: it.log_probability("z" * 16, "zz")):
        with pytest.raises(IonError, match=r"needs 1[78] tokens of context, but the model has 16"):
            call(TextModel(model, tokenizer))
    cut = TextModel(model, tokenizer, truncate=True)
    assert cut.log_probability("z" * 30, "y") == cut.log_probability("q" + "z" * 40, "y") > -math.inf
    assert len(list(TextModel(model, tokenizer).stream("z" * 13, temperature=0))) <= 3


def test_what_is_no_causal_model_is_refused():
    tokenizer = own("words")
    model = random_llama(tokenizer)
    with pytest.raises(IonError, match="LlamaModel is not a causal"):
        TextModel(model.model, tokenizer)
    with pytest.raises(IonError, match="for each position"):
        TextModel(lambda ids: (model(ids).logits[:, -1:], None), tokenizer)  # as nanoGPT gives them
    with pytest.raises(IonError, match="from_pretrained"):
        TextModel("folder", tokenizer)


@each_kind
def test_every_scorer_starts_a_text_with_the_token_before_it_in_shards(kind):
    from ion_engine.models.scoring import start_id
    from ion_engine.shards.layouts import Marks

    marks = Marks.of(own(kind), None)
    before = marks.end if marks.start is None else marks.start
    assert of_sentences(kind).start == own(kind).ids_before_text == [start_id(own(kind))] == [before]
