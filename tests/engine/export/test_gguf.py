"""The GGUF file, without llama.cpp. test_programs.py runs it there."""

import json
import resource
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from tokenizers import AddedToken

from ion_engine import IonError, Tokenizer, load
from ion_engine.export import export, gguf_file
from tests.engine.export.llamas import save_without_torch
from tests.engine.export.test_stock import readable
from tests.engine.export.test_targets import auto, notices
from tests.engine.support.byte_tokens import cut_from, of_strings, oracle
from tests.engine.support.conversations import CHATML, chatting


def keys_of(path, *names):
    fields = gguf.GGUFReader(path).fields
    return [fields[f"tokenizer.{name}"].contents() for name in names]


def test_a_tokenizer_that_llama_cpp_would_misread_needs_inexact(tmp_path):
    tokens, path = [" of", " of the", " theory", " is"], tmp_path / "v.gguf"
    with pytest.raises(IonError, match=r"match='bytes'.*inexact=True"):
        export(of_strings(*tokens), path, to="gguf")
    assert not path.exists()
    said = notices(of_strings(*tokens), path, to="gguf", inexact=True, texts=iter([" of theory is", "."]))
    assert "50.0% of the tokens of your text" in said
    assert not notices(of_strings(*tokens, match="bytes"), path, to="gguf")
    assert not notices(of_strings(" of", " theory"), path, to="gguf")  # no phrase can cut a word


def test_only_an_earlier_export_is_replaced_and_never_weights_by_none(tmp_path):
    save_without_torch(tmp_path / "model", 260)
    path = tmp_path / "m.gguf"
    for content in (b"notes", b"GGUF" + bytes(200)):
        path.write_bytes(content)
        with pytest.raises(IonError, match=r"ion did not write .*m.gguf"):
            export(of_strings(), path, to="gguf")
    for force in (True, False):
        export(of_strings(), path, to="gguf", model=tmp_path / "model", force=force)
    with pytest.raises(IonError, match="holds a model"):
        export(of_strings(), path, to="gguf")


def test_a_failed_write_names_the_file_and_the_cause(tmp_path):
    save_without_torch(tmp_path / "model", 260)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(IonError, match=r"Cannot write .*m\.gguf: File too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
            export(of_strings(), tmp_path / "m.gguf", to="gguf", model=tmp_path / "model")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_special_token_must_differ_from_text(tmp_path):
    with pytest.raises(IonError, match="special token 'a'"):
        export(of_strings(specials=["a"]), tmp_path / "v.gguf", to="gguf")


def test_it_gets_the_template_and_both_ends_also_from_an_export_or_the_model(tmp_path):
    tokenizer, plain = chatting("bytes"), chatting("bytes")
    plain.chat_template = None
    save_without_torch(model := tmp_path / "model", len(tokenizer))
    export(tokenizer, model)
    for source, folder in [(tokenizer, None), (load(model), None), (plain, model)]:
        export(source, tmp_path / "v.gguf", to="gguf", model=folder)
        found = keys_of(tmp_path / "v.gguf", "chat_template", "ggml.eos_token_id", "ggml.eot_token_id")
        assert found == [CHATML, 3, 5]
    assert plain.chat_template is None


@pytest.mark.parametrize(("stored", "has_head"), [("other", True), ("same", False), ("alone", False)])
def test_a_tied_model_keeps_an_output_layer_that_differs(stored, has_head, tmp_path):
    save_without_torch(model := tmp_path / "model", 260)
    tensors = load_file(model / "model.safetensors")
    table = tensors["model.embed_tokens.weight"]
    tensors["lm_head.weight"] = table + (stored == "other")
    if stored == "alone":
        del tensors["model.embed_tokens.weight"]
    save_file(tensors, model / "model.safetensors")
    export(of_strings(), tmp_path / "m.gguf", to="gguf", model=model)
    found = {tensor.name: tensor.data for tensor in gguf.GGUFReader(tmp_path / "m.gguf").tensors}
    assert (found["token_embd.weight"] == table).all()
    assert (found["output.weight"] == table + 1).all() if has_head else "output.weight" not in found


def with_added_tokens(folder, *tokens, rows=263):
    save_without_torch(folder, rows)
    export(of_strings(" a"), folder)
    grown = auto(folder)
    grown.add_tokens(list(tokens))
    grown.save_pretrained(folder)
    return folder


def test_added_tokens_are_kept_whichever_tokenizer_is_named(tmp_path):
    model = with_added_tokens(tmp_path / "model", "<think>", AddedToken("<|tool|>", special=True))
    for tokenizer, folder in [(of_strings(" a"), model), (load(model), model), (load(model), None)]:
        export(tokenizer, tmp_path / "m.gguf", to="gguf", model=folder, force=True)
        tokens, kinds = keys_of(tmp_path / "m.gguf", "ggml.tokens", "ggml.token_type")
        assert tokens[260:] == [" a", "<think>", "<|tool|>"]
        assert kinds[261:] == [gguf.TokenType.USER_DEFINED, gguf.TokenType.CONTROL]
    with pytest.raises(IonError, match="'<think>' was added after the export"):
        export(load(model), tmp_path / "encoding", to="tiktoken")


@pytest.mark.parametrize(
    ("token", "rows", "message"),
    [
        (AddedToken("<x>", lstrip=True), 262, "'<x>' has lstrip"),
        ("b", 262, "'b' was a token already"),
        (" a", 262, "' a' from ordinary text"),
        ("<x>", 261, "no embedding for '<x>'"),
    ],
)
def test_an_added_token_that_cannot_be_kept_is_named(token, rows, message, tmp_path):
    model = with_added_tokens(tmp_path / "model", token, rows=rows)
    with pytest.raises(IonError, match=message):
        export(of_strings(" a"), tmp_path / "m.gguf", to="gguf", model=model)


@settings(max_examples=8)
@given(parts=st.lists(readable | st.text("\\'\"<[xn0"), min_size=1, max_size=3))
def test_a_gguf_file_gives_the_ids_of_the_oracle(parts):
    tokenizer = cut_from(parts, "bytes", specials=["<｜é\\n｜>"])
    with TemporaryDirectory() as folder:
        export(tokenizer, Path(folder, "v.gguf"), to="gguf")
        fields = gguf.GGUFReader(Path(folder, "v.gguf")).fields
        lists = [fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "token_type")]
    written = Tokenizer(gguf_file.as_llama_cpp_reads(*lists))
    assert written.special_tokens == tokenizer.special_tokens
    assert oracle(written, "".join(parts)) == oracle(tokenizer, "".join(parts))


def test_a_model_s_queries_are_paired_as_llama_cpp_rotates_them(tmp_path):
    save_without_torch(tmp_path / "model", 264)
    export(of_strings(match="bytes"), tmp_path / "m.gguf", to="gguf", model=tmp_path / "model")
    reader = gguf.GGUFReader(tmp_path / "m.gguf")
    rows = {tensor.name: (tensor.data.reshape(-1)[::64] // 64).tolist() for tensor in reader.tensors}
    assert rows["blk.0.attn_q.weight"][:4] == rows["blk.0.attn_k.weight"][:4] == [0, 8, 1, 9]
    assert rows["blk.0.attn_v.weight"][:4] == [0, 1, 2, 3]
    assert len(reader.fields["tokenizer.ggml.tokens"].contents()) == 264


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", None, "config.json: No such file"),
        ("config.json", lambda data: b"{", "not JSON"),
        ("config.json", lambda data: b"[]", "Cannot convert"),
        ("config.json", {"model_type": "gpt2"}, "'gpt2'"),
        ("config.json", {"hidden_act": "gelu"}, "'gelu'"),
        ("config.json", {"rope_scaling": {"type": "yarn"}}, "'yarn'"),
        ("config.json", {"num_hidden_layers": 2}, "model.layers.1.* is missing"),
        ("config.json", {"num_hidden_layers": 10**9}, "layers"),
        ("config.json", {"intermediate_size": 32}, "calls for"),
        ("model.safetensors", None, "model.safetensors: No such file"),
        ("model.safetensors", lambda data: b"version https", "damaged"),
        ("model.safetensors", lambda data: data[:-1], "cut short"),
        ("tokenizer.json", lambda data: of_strings(" b").to_bytes(), "other tokens.*'a' as id 260"),
    ],
)
def test_a_model_that_cannot_be_converted_gets_one_line(file, change, message, tmp_path):
    config, path = save_without_torch(tmp_path / "model", 261), tmp_path / "model" / file
    if change is None:
        path.unlink()
    elif isinstance(change, dict):
        path.write_text(json.dumps(config | change))
    else:
        path.write_bytes(change(path.exists() and path.read_bytes()))
    with pytest.raises(IonError, match=message):
        export(of_strings(" a"), tmp_path / "m.gguf", to="gguf", model=tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_model_needs_gguf_and_a_row_for_every_token(tmp_path):
    save_without_torch(tmp_path / "model", 260)
    with pytest.raises(IonError, match="to='gguf'"):
        export(of_strings(), tmp_path / "out", model=tmp_path / "model")
    with pytest.raises(IonError, match=r"260 tokens, but the tokenizer has 261: .* for 'a'"):
        export(of_strings(" a"), tmp_path / "out", to="gguf", model=tmp_path / "model")


def test_a_template_with_no_end_of_turn_needs_one_named(tmp_path):
    tokenizer = of_strings(specials=["<|user|>", "<|assistant|>"])
    tokenizer.chat_template = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}"
    for to in ("gguf", "transformers"):
        with pytest.raises(IonError, match="end_of_turn="):
            export(tokenizer, tmp_path / to, to=to)
        export(tokenizer, tmp_path / to, to=to, end_of_turn="<|user|>")
    assert keys_of(tmp_path / "gguf", "ggml.eos_token_id", "ggml.eot_token_id") == [3, 4]
    assert load(tmp_path / "transformers").eos_token_id == 4
