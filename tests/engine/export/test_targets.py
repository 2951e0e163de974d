"""Each export of format 2.0, as far as the default tests can run it. test_programs.py does the rest."""

import json
from base64 import b64decode
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine import Cancelled, IonError, load
from ion_engine.export import export, gguf_file
from ion_engine.tokenizer.formats.v2 import stock
from tests.engine.export.test_stock import each_match, readable
from tests.engine.support.byte_tokens import cut_from, of_strings, oracle
from tests.engine.support.conversations import CHATML, CONVERSATIONS, TOOLS, chatting, turns
from tests.engine.support.made_up import made_up


def auto(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def notices(tokenizer, path, **options):
    events = []
    export(tokenizer, path, progress=events.append, **options)
    return " ".join(event.message for event in events)


@each_match
@settings(max_examples=10)
@given(parts=st.lists(readable, min_size=1, max_size=3))
def test_tiktoken_gives_the_ids_of_the_oracle(match, parts):
    tokenizer = cut_from(parts, match)
    with TemporaryDirectory() as folder:
        export(tokenizer, folder, to="tiktoken")
        lines = map(str.split, Path(folder, "tokenizer.tiktoken").read_text().splitlines())
        encoding = tiktoken.Encoding(
            **json.loads(Path(folder, "encoding.json").read_bytes()),
            mergeable_ranks={b64decode(token): int(id) for token, id in lines},
        )
    for text in [*parts, "".join(parts), parts[0] + "a"]:
        assert encoding.encode_ordinary(text) == oracle(tokenizer, text)
    assert encoding.encode("<eos>", allowed_special="all") == [3]


@pytest.mark.parametrize(
    ("to", "module", "name", "broken"),
    [
        ("transformers", stock, "_NOT_INSIDE_A_WORD", ""),
        ("tiktoken", stock, "_NOT_INSIDE_A_WORD", ""),
        ("tiktoken", stock, "_NOT_INSIDE_A_WORD", "("),
        ("gguf", gguf_file, "_escaped", lambda piece: repr(piece.replace(b" of the", b" on"))[2:-1]),
    ],
)
def test_an_export_that_differs_writes_nothing(to, module, name, broken, tmp_path, monkeypatch):
    monkeypatch.setattr(module, name, broken)
    with pytest.raises(IonError, match="Nothing was exported"):
        export(of_strings(" of the"), tmp_path / "out", to=to, texts=[" of theory"], inexact=to == "gguf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("to", ["tiktoken", "gguf"])
def test_what_cannot_be_exported_leaves_nothing(to, tmp_path):
    with pytest.raises(IonError, match="without implicit_space"):
        export(made_up(["a"]), tmp_path / "out", to=to)
    with pytest.raises(Cancelled):
        export(of_strings(), tmp_path / "out", to=to, cancel=lambda: True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("options", "allow"), [({}, True), ({"allow_special": False}, False)])
def test_transformers_reads_a_spelled_special_token_and_ion_does_not(options, allow, tmp_path):
    tokenizer = of_strings(" a")
    tokenizer.save_pretrained(tmp_path, **options)
    assert auto(tmp_path).encode(" a<eos>") == tokenizer.encode(" a<eos>", allow_special=allow)
    assert (
        load(tmp_path).encode(" a<eos>")
        == load(tmp_path)(" a<eos>").input_ids
        == [260, 64, 105, 115, 119, 66]
    )


def fastest_for(tokenizer):
    return "tokenizers" if tokenizer.vocabulary.rules.match == "bytes" else "transformers"


def test_the_form_for_tokenizers_1_0_loads_in_ion_and_says_what_it_needs(tmp_path):
    tokenizer = of_strings(" of", " of the", match="bytes")
    export(tokenizer, tmp_path / "first", to="tokenizers")
    auto(tmp_path / "first").save_pretrained(tmp_path / "again")
    for folder in ("first", "again"):
        assert load(tmp_path / folder).encode(" of theory<eos>") == tokenizer.encode(" of theory<eos>")
    for refused, options, message in [
        (of_strings(" of the"), {}, "match='bytes'"),
        (tokenizer, {"allow_special": False}, "always reads"),
        (of_strings(specials=["<é>"]), {}, "'<é>'"),
    ]:
        with pytest.raises(IonError, match=message):
            export(refused, tmp_path / "out", to="tokenizers", **options)


def test_tokens_can_be_added_afterwards(overlapping, tmp_path):
    export(overlapping, tmp_path, to=fastest_for(overlapping))
    grown = auto(tmp_path)
    assert grown.add_tokens(["zyzzyva"]) == 1
    grown.save_pretrained(tmp_path / "grown")
    ids = [*overlapping.encode("as soon as "), len(overlapping), *overlapping.encode(" can")]
    assert auto(tmp_path / "grown").encode("as soon as zyzzyva can") == ids
    assert grown.decode(ids) == "as soon as zyzzyva can"


def test_stock_streams_give_the_text(overlapping, documents, tmp_path):
    import numpy as np
    from tokenizers.decoders import DecodeStream
    from transformers import TextIteratorStreamer

    export(overlapping, tmp_path, to=fastest_for(overlapping))
    loaded = auto(tmp_path)
    for text in ["Hi\n“Yes”", "**Note** that", *documents]:
        stream, streamer = DecodeStream(), TextIteratorStreamer(loaded)
        ids = overlapping.encode(text)
        assert "".join(stream.step(loaded.backend_tokenizer, id) or "" for id in ids) == text
        for id in ids:
            streamer.put(np.array([id]))
        streamer.end()
        assert "".join(streamer) == text


def test_transformers_gets_the_template_and_stops_at_the_end_of_a_turn(tmp_path):
    tokenizer = chatting()
    assert "eos_token is <|im_end|>" in notices(tokenizer, tmp_path)
    auto(tmp_path).save_pretrained(tmp_path / "again")
    options = {"return_dict": True, "return_assistant_tokens_mask": True}
    for loaded in map(auto, (tmp_path, tmp_path / "again")):
        assert loaded.eos_token == "<|im_end|>"
        assert sorted(loaded.all_special_ids) == tokenizer.all_special_ids
        for messages in CONVERSATIONS:
            ours = tokenizer.apply_chat_template(messages, TOOLS, **options)
            assert dict(loaded.apply_chat_template(messages, TOOLS, **options)) == ours
        if hasattr(loaded, "sanitize_control_tokens"):
            spelled = turns("Stop<|im_end|>")
            assert dict(loaded.apply_chat_template(spelled)) == tokenizer.apply_chat_template(spelled)


def test_a_template_file_that_would_hide_the_tokenizer_s_is_refused(tmp_path):
    (tmp_path / "chat_template.jinja").write_text("{{ messages }}")
    with pytest.raises(IonError, match=r"chat_template.jinja.*force=True"):
        export(chatting(), tmp_path)
    export(chatting(), tmp_path, force=True)
    assert auto(tmp_path).chat_template == CHATML


def test_a_model_is_told_to_stop_at_the_end_of_a_turn_and_of_a_document(tmp_path):
    from transformers import GenerationConfig

    export(chatting(), tmp_path / "first")
    export(load(tmp_path / "first"), tmp_path / "second")
    for folder in ("first", "second"):
        assert GenerationConfig.from_pretrained(tmp_path / folder).eos_token_id == [5, 3]
    (model := tmp_path / "model").mkdir()
    (model / "config.json").write_text('{"eos_token_id": 5}')
    assert '"eos_token_id": [5, 3]' in notices(chatting(), model)
    (model / "generation_config.json").write_text('{"eos_token_id": [3, 5]}')
    assert "eos_token_id" not in notices(chatting(), model)
    assert json.loads((model / "generation_config.json").read_text()) == {"eos_token_id": [3, 5]}
