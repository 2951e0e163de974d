import json
import shutil

import pytest
import tokenizers

from ion_engine import (
    Cancelled,
    IonError,
    check_extension,
    events,
    extend,
    extend_model,
    load,
    write_extension,
)
from ion_engine.corpus import Conversation
from ion_engine.runtime.events import Job
from tests.engine.support import styles
from tests.engine.support.tiny_models import SMALL, make_quick, pretend_gpu, with_model
from tests.support import make_prose

pytestmark = pytest.mark.training
torch = pytest.importorskip("torch")

CORPUS = make_prose(10, seed=3)
BUDGET = "2k-tokens"
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}


def loaded(folder):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder, dtype="auto")


def auto_ids(folder, text):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder).encode(text, verbose=False)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    make_quick(monkeypatch)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return with_model(styles.published(tmp_path_factory.mktemp("base")), tie_word_embeddings=True)


@pytest.fixture(scope="module")
def extension(base):
    return extend(base, CORPUS, add=40, write_only=True)


@pytest.mark.parametrize(
    ("style", "model", "options"),
    [
        (styles.smol_style, {"tie_word_embeddings": True, "dtype": "bfloat16"}, {}),
        (styles.gpt2_style, {"kind": "gpt2"}, {"weights": "lora"}),
        (styles.smol_style, {"tie_word_embeddings": True}, {"keep_tied": True}),
        (styles.llama_style, {"dtype": "float16"}, {"weights": "all"}),
        (styles.mistral_style, {"kind": "gemma", "head_dim": 16}, {"write_only": False}),
        (styles.qwen_style, {"kind": "phi", "spare": 64}, {"weights": "lora"}),
    ],
)
def test_a_tuned_model_is_better_and_is_what_transformers_loads(style, model, options, tmp_path):
    from ion_engine.models.tuning.embeddings import is_tied

    base, out = with_model(styles.published(tmp_path / "base", style, PLAIN), **model), tmp_path / "out"
    files = {file: file.read_bytes() for file in base.iterdir()}
    extension, result = write_extension(base, CORPUS, out, add=40, tune=BUDGET, adapt=True, **options)
    assert result.tuned < result.untuned and 2000 <= result.tuning.tokens < 3000
    assert files == {file: file.read_bytes() for file in base.iterdir()}
    assert (out / "model.safetensors").stat().st_mode == (out / "config.json").stat().st_mode

    old, new, size = loaded(base), loaded(out), len(extension.base)
    assert (is_tied(new), new.dtype) == (
        "keep_tied" in options or model.get("kind") in ("gpt2", "gemma"),
        old.dtype,
    )
    assert new.num_parameters() == result.parameters_after
    assert len(new.get_input_embeddings().weight) == size + max(40, model.get("spare", 0))
    is_kept = all(new.state_dict()[name][:size].equal(old[:size]) for name, old in old.state_dict().items())
    assert is_kept == ("weights" not in options)
    assert auto_ids(out, CORPUS[0]) == load(out).encode(CORPUS[0], add_special_tokens=True)
    assert (auto_ids(out, CORPUS[0]) == auto_ids(base, CORPUS[0])) == options.get("write_only", True)


@pytest.mark.parametrize(("kind", "scaling"), [("cohere", "logit_scale"), ("granite", "logits_scaling")])
def test_the_start_is_the_same_however_logits_are_scaled(kind, scaling, tmp_path):
    base = with_model(styles.published(tmp_path / "1"), kind, tie_word_embeddings=False, **{scaling: 1.0})
    scaled = loaded(base)
    scaled.lm_head.weight.data *= 8
    setattr(scaled.config, scaling, 8.0 if kind == "granite" else 0.125)
    scaled.save_pretrained(styles.published(tmp_path / "8"))
    extension = extend(base, CORPUS, add=40)
    plain, other = (extend_model(extension, tmp_path / name, tmp_path / f"out{name}") for name in "18")
    assert other.untuned == pytest.approx(plain.untuned, rel=0.001)


def test_the_start_beats_the_stock_one(base, extension, tmp_path):
    from ion_engine.models.tuning import checking, examples

    stock = loaded(base)
    stock.resize_token_embeddings(len(extension.tokenizer))
    candidate = checking.Candidate(stock, examples.encodings(extension)[1])
    bits = candidate.bits_per_byte(checking.held_out_texts(extension), Job())
    assert extend_model(extension, base, tmp_path / "out").untuned < bits


def test_tuning_resumes_after_a_cancellation_and_from_a_result(base, tmp_path):
    def run(name, stop=2, **options):
        seen = []

        def steps():
            return [event for event in seen if isinstance(event, events.Tuning)]

        options |= {"progress": seen.append, "cancel": lambda: steps() and steps()[-1].fraction > stop}
        return write_extension(base, CORPUS, tmp_path / name, tune=BUDGET, **options).model, steps()

    whole, _ = run("whole", add=40)
    with pytest.raises(Cancelled):
        run("cut", stop=0.5, add=40)
    resumed, steps = run("cut", add=40)
    assert steps[0].tokens > 0 and steps[-1].tokens == whole.tuning.tokens
    assert resumed.tuned == pytest.approx(whole.tuned, rel=0.0005)
    assert not (tmp_path / "cut/ion-unfinished").exists()

    further, _ = run("cut", resume=True, adapt=True)
    assert further.tuned < further.untuned == pytest.approx(resumed.tuned)
    assert check_extension(tmp_path / "cut", base, CORPUS) == further.report
    assert "held_out" not in check_extension(tmp_path / "cut", base).measures
    # Another corpus is split elsewhere, so tuning has read some of its held-out part, and now of the first's.
    changed, _ = write_extension(base, CORPUS[1:], tmp_path / "cut", tune=BUDGET, resume=True)
    assert further.report.unseen and not changed.unseen
    assert not check_extension(tmp_path / "cut", base, CORPUS).unseen

    for options in ({}, {"untuned": True}):
        with pytest.raises(IonError, match="part of the tuned model"):
            write_extension(base, CORPUS, tmp_path / "cut", add=5, **options)
    write_extension(base, CORPUS, tmp_path / "cut", add=5, force=True)
    assert not (tmp_path / "cut/model.safetensors").exists()


def test_the_device_that_is_asked_for_is_the_only_one_used(base, tmp_path, monkeypatch):
    pretend_gpu(monkeypatch)
    _, model = write_extension(base, CORPUS, tmp_path / "out", tune=BUDGET, add=5, adapt=True, device="cpu")
    assert check_extension(tmp_path / "out", base, CORPUS, device="cpu") == model.report


def test_given_only_prompts_the_base_writes_the_replies(base, tmp_path, monkeypatch):
    monkeypatch.setattr("ion_engine.models.tuning.certainty.Certainty.is_sure_of", lambda *_: True)
    monkeypatch.setattr("ion_engine.building.extending.extension.MIN_USES", 0)
    prompts = [f"Zanzibar quagga {number}?" for number in range(150)]
    extension, _ = write_extension(base, prompts, tmp_path / "out", tune="8k-tokens", add=5, prompts=True)
    assert all(
        [message["role"] for message in chat.messages] == ["user", "assistant"] for chat in extension.training
    )
    assert not any("quagga" in extension.tokenizer.decode(id) for id in extension.parts)
    with pytest.raises(IonError, match="only prompts"):
        extend(base, [Conversation([{"role": "user", "content": text}]) for text in prompts], write_only=True)


def test_a_write_only_model_learns_replies_after_the_prompt_that_it_will_be_given(extension):
    from ion_engine.models.tuning.examples import encodings
    from ion_engine.models.tuning.texts import UNFINISHED

    messages = [
        {"role": role, "content": CORPUS[at][:200]} for at, role in enumerate(["user", "assistant"] * 2)
    ]
    encoding = encodings(extension)[1]
    given, scored = encoding.row(Conversation(messages))
    assert given == extension.base.apply_chat_template(messages[:3], add_generation_prompt=True)["input_ids"]
    assert scored == [*extension.with_phrases.encode(CORPUS[3][:200]), extension.base.eos_token_id]
    assert set(scored) & set(extension.parts)
    messages[3][UNFINISHED] = True
    assert encoding.row(Conversation(messages)).scored == scored[:-1]


def test_a_model_is_extended_twice(base, tmp_path):
    first, _ = write_extension(base, CORPUS, tmp_path / "1", add=20, untuned=True)
    second, result = write_extension(tmp_path / "1", CORPUS, tmp_path / "2", add=20, tune=BUDGET, adapt=True)
    parts = json.loads((tmp_path / "2/extension.json").read_text())["parts"]
    assert parts == {str(id): each for id, each in (first.parts | second.parts).items()} and len(parts) == 40
    assert auto_ids(tmp_path / "2", CORPUS[0]) == auto_ids(base, CORPUS[0]) and result.tuned < result.untuned


def test_a_model_of_an_ion_tokenizer(tokenizer, tmp_path):
    tokenizer.save_pretrained(tmp_path / "base")
    base, corpus = with_model(tmp_path / "base"), [text.replace("house", "harbour master") for text in CORPUS]
    _, result = write_extension(
        base, corpus, tmp_path / "out", add=20, tune=BUDGET, adapt=True, weights="lora"
    )
    assert result.tuned < result.untuned
    assert loaded(tmp_path / "out").config.vocab_size == len(load(tmp_path / "out")) == len(tokenizer) + 20


def test_a_base_whose_last_special_token_has_no_row(tmp_path):
    """As Gemma 3 1B's `<image_soft_token>`."""
    base = with_model(styles.published(tmp_path / "base", styles.gpt2_style, PLAIN))
    stock = tokenizers.Tokenizer.from_file(str(base / "tokenizer.json"))
    stock.add_special_tokens(["<image>"])
    stock.save(str(base / "tokenizer.json"))
    write_extension(base, CORPUS, tmp_path / "out", add=20, tune="500 tokens")
    rows = loaded(tmp_path / "out").get_output_embeddings().weight
    assert len(rows) == 521 and rows[500].allclose(rows[:500].mean(0), atol=1e-6)


@pytest.mark.parametrize("write_only", [False, True])
def test_auto_tokenizer_reads_the_folder_of_a_qwen2(write_only, tmp_path, monkeypatch):
    from ion_engine.interface import pretrained

    config = {
        "tokenizer_class": "Qwen2Tokenizer",
        "eos_token": "<|im_end|>",
        "unk_token": None,
        "pad_token": None,
    }
    base = with_model(styles.published(tmp_path / "base", styles.qwen_style, config), "qwen2", steps=0)
    extension = extend(base, CORPUS, add=20, write_only=write_only)
    extend_model(extension, base, tmp_path / "out")
    expected = auto_ids(base, CORPUS[0]) if write_only else extension.tokenizer.encode(CORPUS[0])
    assert auto_ids(tmp_path / "out", CORPUS[0]) == expected
    if not write_only:
        monkeypatch.setattr(pretrained, "_OWN_CLASS_TYPES", ())
        with pytest.raises(IonError, match="AutoTokenizer would misread"):
            extend_model(extension, base, tmp_path / "misread")
        assert not (tmp_path / "misread").exists()


def test_every_tensor_and_file_of_a_multimodal_model_is_kept(extension, tmp_path):
    from safetensors.torch import load_file, save_file
    from transformers import Gemma3Config, Gemma3ForConditionalGeneration

    base, out = styles.published(tmp_path / "base"), tmp_path / "out"
    vision = {name: SMALL[name] for name in list(SMALL)[:4]} | {"image_size": 28, "patch_size": 14}
    text = SMALL | {"vocab_size": 500, "head_dim": 16}
    config = Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    Gemma3ForConditionalGeneration(config).save_pretrained(base)
    old = load_file(base / "model.safetensors") | {"mtp.fc.weight": torch.ones(3)}
    save_file(
        {name: each.clone() for name, each in old.items()}, base / "model.safetensors", {"format": "pt"}
    )
    for name in ("preprocessor_config.json", "LICENSE", "vocab.json", "chat_template.jinja"):
        (base / name).write_text("{}")
    extend_model(extension, base, out, tune="500 tokens")
    new = load_file(out / "model.safetensors")
    assert old.keys() == new.keys() and any("vision" in name for name in old)
    assert all(new[name].equal(old[name]) for name in old if "language_model" not in name)
    assert {"preprocessor_config.json", "LICENSE", "chat_template.jinja"} <= {
        file.name for file in out.iterdir()
    }
    assert not (out / "vocab.json").exists()
    model = Gemma3ForConditionalGeneration.from_pretrained(out)
    assert model.lm_head.weight is model.get_input_embeddings().weight


def test_an_unused_tensor_of_an_old_checkpoint_is_kept(base, extension, tmp_path):
    from safetensors.torch import load_file

    old = shutil.copytree(base, tmp_path / "old")
    torch.save(loaded(old).state_dict() | {"mtp.fc.weight": torch.ones(3)}, old / "pytorch_model.bin")
    (old / "model.safetensors").unlink()
    extend_model(extension, old, tmp_path / "out")
    assert load_file(tmp_path / "out/model.safetensors")["mtp.fc.weight"].tolist() == [1, 1, 1]


def test_adapters_learn_in_float32_beside_a_model_in_bfloat16(base):
    from ion_engine.models.tuning.training import _with_lora

    model = loaded(base).bfloat16().requires_grad_(False)
    with _with_lora(model):
        assert {weight.dtype for weight in model.parameters() if weight.requires_grad} == {torch.float32}
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}


def test_a_model_that_does_not_fit_is_refused(base, extension, tmp_path):
    from transformers import RobertaConfig, RobertaForMaskedLM

    def refused(message):
        with pytest.raises(IonError, match=message):
            extend_model(extension, small, tmp_path / "out")

    small = shutil.copytree(base, tmp_path / "small")
    RobertaForMaskedLM(RobertaConfig(vocab_size=500, **SMALL)).save_pretrained(small)
    refused("is a RobertaForMaskedLM, not a causal")
    model = loaded(base)
    model.resize_token_embeddings(300)
    model.save_pretrained(small)
    refused("300 embeddings, too few")
    config = json.loads((small / "config.json").read_text())
    (small / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    refused("not a whole language model")
    (small / "model.safetensors").write_text("damaged")
    refused("holds no language model")
    assert not (tmp_path / "out").exists()
