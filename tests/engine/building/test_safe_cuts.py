"""A prompt that ends at a line start, after a sentence or before a number gets the ids of training."""

import random
import re

import pytest

from ion_engine import Tokenizer, build, iterate
from ion_engine.export import export
from tests.engine.export.llamas import random_llama
from tests.engine.export.test_programs import llama_server

CUTS = re.compile(r"""\n(?=[^\r\n])|[.?!:]["'”)]*(?= )|\S(?= +[-$]?[0-9])""")
LINES = [
    "def {name}(x):\n    return x\n",
    "The {name} is {number}\n",
    "He left.” She said: the {name} went on.  "
    "It cost ${number}, or -{number} (for a {name}.) So it is,  {number}\n\n",
]
NAMES = ["cat", "dog", "hen", "fox", "owl", "ant", "bee", "elk"]


def documents(count, seed=0):
    pick = random.Random(seed)
    return [
        "".join(
            pick.choice(LINES).format(name=pick.choice(NAMES), number=pick.randrange(300)) for _ in range(4)
        )
        for _ in range(count)
    ]


def broken_cuts(tokenizer):
    cuts = [
        (text[: cut.end()], text[cut.end() :]) for text in documents(20, 1) for cut in CUTS.finditer(text)
    ]
    return [
        prompt
        for prompt, rest in cuts
        if tokenizer.encode(prompt) + tokenizer.encode(rest) != tokenizer.encode(prompt + rest)
    ]


@pytest.mark.parametrize(
    "options",
    [{}, {"digits": "pairs"}, {"digits": "single"}, {"take_needed": True}, {"selection": "classic"}],
    ids=str,
)
def test_no_token_crosses_a_safe_cut_after_a_build_or_iterate(options):
    built = Tokenizer.from_bytes(build(documents(200), 400, **options).to_bytes())
    assert not broken_cuts(built)
    assert not broken_cuts(iterate(built, documents(200, 2), add=200).tokenizer)


@pytest.mark.parametrize("options", [{"shortest": True}, {"split_lines": False}, {"split_sentences": False}])
def test_without_a_rule_cuts_break(options):
    free = build(documents(200), 400, **options)
    assert broken_cuts(free)
    assert broken_cuts(iterate(free, documents(200, 2), add=20).tokenizer)


def test_shortest_takes_fewer_tokens(prose):
    default, shortest = (
        build(prose[:30], 600, shortest=each).encode("".join(prose[30:])) for each in (False, True)
    )
    assert len(shortest) < len(default)


def test_shortest_keeps_a_rule_that_is_asked_for():
    rules = build(documents(20), 300, shortest=True, split_lines=True).vocabulary.rules
    assert rules.split_lines and not rules.split_sentences


@pytest.fixture(scope="module", params=[False, True], ids=["default", "shortest"])
def trained(request, tmp_path_factory):
    """A folder with a tiny model that has learnt the documents, and whether it has safe cuts."""
    torch = pytest.importorskip("torch")
    tokenizer, folder = build(documents(200), 400, shortest=request.param), tmp_path_factory.mktemp("model")
    model = random_llama(tokenizer, initializer_range=0.02).train()
    ids = torch.tensor(tokenizer.encode("".join(documents(6000)))[: 150 * 256]).view(-1, 16, 16)
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    for batch in ids:
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    export(tokenizer, folder, force=True)
    export(tokenizer, folder / "model.gguf", to="gguf", model=folder)
    return folder, not request.param


PROMPTS = [f"The {other} is 7\ndef {name}(x):\n" for name in NAMES for other in NAMES]


@pytest.mark.slow
def test_stock_generate_indents(trained):
    from transformers import pipeline

    folder, is_safe = trained
    replies = pipeline("text-generation", str(folder))(PROMPTS, max_new_tokens=2, do_sample=False)
    indented = [
        reply["generated_text"].startswith(f"{prompt}    ")
        for prompt, [reply] in zip(PROMPTS, replies, strict=True)
    ]
    print(f"generate(): {sum(indented)} of {len(indented)} indented")
    assert all(indented) == is_safe


@pytest.mark.programs
def test_llama_server_indents(trained):
    folder, is_safe = trained
    with llama_server(folder / "model.gguf") as post:
        replies = [post("/completion", prompt=prompt, n_predict=1, temperature=0) for prompt in PROMPTS]
    indented = [reply["content"].startswith("    ") for reply in replies]
    print(f"llama-server: {sum(indented)} of {len(indented)} indented")
    assert all(indented) == is_safe


@pytest.mark.slow
def test_trl_puts_the_loss_on_the_completion(trained, tmp_path, monkeypatch):
    trl = pytest.importorskip("trl")
    from datasets import Dataset

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # or TRL reports its use
    folder, is_safe = trained
    pairs = [(f"The {name} is", f" {number}") for name in NAMES for number in (1, 5, 21, 250)]
    pairs += [("def cat(x):\n", "    return x"), ("He left.”", " She said")]
    rows = Dataset.from_list([{"prompt": prompt, "completion": completion} for prompt, completion in pairs])
    config = trl.SFTConfig(str(tmp_path), use_cpu=True, bf16=False, report_to="none")
    trainer = trl.SFTTrainer(str(folder), args=config, train_dataset=rows)
    labels = trainer.data_collator(list(trainer.train_dataset))["labels"]
    learnt = [trainer.processing_class.decode(row[row >= 0], skip_special_tokens=True) for row in labels]
    right = [text == completion for text, (_, completion) in zip(learnt, pairs, strict=True)]
    print(f"TRL: {sum(right)} of {len(right)} right")
    assert all(right) == is_safe
