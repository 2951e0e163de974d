"""A tiny model that has learnt a task: to say in JSON which animal and colour a prompt names."""

import json
import random
import shutil

import pytest

from ion_engine import IonError, check_extension, events, load, write_extension
from ion_engine.corpus import Conversation
from ion_engine.runtime.events import UNWATCHED
from tests.engine.support import styles
from tests.engine.support.tiny_models import make_quick, with_model

pytestmark = pytest.mark.training
torch = pytest.importorskip("torch")


def chat(number):
    draw = random.Random(number)
    animal, colour = draw.choice(["cat", "dog", "hen"]), draw.choice(["red", "blue", "green"])
    reply = json.dumps({"pet": animal, "hue": colour, "v": 2})
    return Conversation(
        [{"role": "user", "content": f"{number} {colour} {animal}"}, {"role": "assistant", "content": reply}]
    )


CHATS = list(map(chat, range(100, 900)))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    make_quick(monkeypatch)
    monkeypatch.setattr("ion_engine.models.tuning.checking.TASK_TOKENS", 48)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    from transformers import AutoModelForCausalLM

    from ion_engine.models.scoring import predict
    from ion_engine.models.tuning.examples import Encoding

    folder = with_model(styles.published(tmp_path_factory.mktemp("home") / "pets"), steps=0)
    (folder / "README.md").write_text("---\nlicense: mit\nmodel-index: []\n---\nIt is always right.\n")
    model, rows = (
        AutoModelForCausalLM.from_pretrained(folder),
        list(map(Encoding.of(load(folder)).row, CHATS)),
    )
    optimizer, draw = torch.optim.Adam(model.parameters(), 0.01), random.Random(0)
    for _ in range(200):
        batch = draw.sample(rows, 8)
        true = torch.tensor([id for row in batch for id in row.scored])
        torch.nn.functional.cross_entropy(predict(model, batch)[0], true).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return folder


def test_only_fixed_text_is_joined_and_the_model_is_judged_by_its_replies(base, tmp_path):
    seen, out = [], base.parent / "extended"
    extension, model = write_extension(base, CHATS, out, tune="100k-tokens", progress=seen.append)
    phrases = list(map(extension.tokenizer.decode, extension.parts))
    assert '"hue"' in str(phrases) and "2" in str(phrases)
    for choice in ("cat", "dog", "hen", "red", "blue", "green"):  # a decision can only start a phrase
        assert all(phrase.find(choice) <= 0 for phrase in phrases)
    said = next(at for at, event in enumerate(seen) if f"{extension.tokens_after} tokens" in str(event))
    assert not any(isinstance(event, events.Tuning) for event in seen[:said])

    measures = model.report.measures
    assert next(iter(measures)) == "agreement" and measures["agreement"].extended > 0.8
    assert measures["bytes_per_token"].extended > 2 * measures["bytes_per_token"].base
    assert measures["held_out"].base == model.base  # tuning left the base as it was
    assert "recall" not in measures  # which the base fails
    assert check_extension(out).verdict != "ship"  # with no conversations to show it

    card = (out / "README.md").read_text()
    assert "license: mit" in card and "ion extend" in card and "always right" not in card
    assert not any(str(base.parent) in file.read_text() for file in [*out.rglob("*.json"), out / "README.md"])
    with pytest.raises(IonError, match="name the base"):
        check_extension(shutil.copytree(out, tmp_path / "moved"))


def test_a_phrase_takes_over_its_first_tokens_logit_and_so_changes_no_decision(base, tmp_path):
    from ion_engine.models.loading import load_model
    from ion_engine.models.scoring import predict
    from ion_engine.models.tuning.examples import encodings
    from ion_engine.models.tuning.output_rows import fit_output_rows

    extension, _ = write_extension(base, CHATS, tmp_path / "out", tune="30k-tokens")
    model, parts = load_model(str(tmp_path / "out"))[0], extension.parts
    head, rows = model.get_output_embeddings().weight, list(map(encodings(extension)[1].row, CHATS[:220]))
    head[: min(parts)] = load_model(str(base))[0].get_output_embeddings().weight
    before = predict(model, rows[200:])[0]
    fit_output_rows(model, parts, rows[:200], 1, UNWATCHED)
    after, ids = predict(model, rows[200:])[0], [id for row in rows[200:] for id in row.scored]
    changes = [(after[at, id] - before[at, parts[id][0]]).abs() for at, id in enumerate(ids) if id in parts]
    assert len(changes) >= 40 and sum(changes) / len(changes) < 0.25
    assert all(after[at, id] > after[at, parts[id][0]] + 3 for at, id in enumerate(ids) if id in parts)


def test_names_are_replaced_alike_in_the_prompt_and_in_a_reply_that_copies_them():
    from ion_engine.models.tuning.batches import renamed

    call = {"function": {"name": "book", "arguments": {"at": "Mill", "day": "Monday"}}}
    messages = [{"role": "user", "content": "Book the Mill.\n"}, {"role": "assistant", "tool_calls": [call]}]
    names = set()
    for seed in range(30):
        asked, reply = renamed(messages, ["Otter"], random.Random(seed))
        arguments = reply["tool_calls"][0]["function"]["arguments"]
        assert asked["content"] == f"Book the {arguments['at']}.\n" and arguments["day"] == "Monday"
        names.add(arguments["at"])
    assert names == {"Mill", "Otter", "Ottertter", "Otter Otter"}


def test_a_base_that_is_sure_of_nothing_gets_no_phrases(tmp_path):
    base = with_model(styles.published(tmp_path / "base"), steps=0)
    with pytest.raises(IonError, match="sure of no phrase"):
        write_extension(base, CHATS, tmp_path / "out", untuned=True)
    assert not (tmp_path / "out").exists()
