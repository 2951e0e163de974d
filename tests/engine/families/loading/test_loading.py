import hashlib
import json
import os
import subprocess
import sys
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from hypothesis import given, settings
from tokenizers import Tokenizer, models, trainers
from tokenizers import pre_tokenizers as pre

from ion_engine import IonError, load
from ion_engine.families.fast import encodable
from ion_engine.families.loading import hub
from ion_engine.runtime.events import Job
from tests.engine.support.styles import llama_style, qwen_style, smol_style
from tests.support import HARD_TEXTS, make_prose, texts

REAL_TEXT = [*HARD_TEXTS, (Path(__file__).parents[4] / "LICENSE").read_text(), json.__doc__]


@cache
def loaded(style, merges_as_strings):
    document = json.loads(style().to_str())
    if merges_as_strings:
        document["model"]["merges"] = [" ".join(pair) for pair in document["model"]["merges"]]
    return load(json.dumps(document).encode())


@pytest.mark.parametrize("style", [llama_style, qwen_style])
@pytest.mark.parametrize("merges_as_strings", [False, True])
@settings(max_examples=25)
@given(text=texts)
def test_both_flavours_give_the_stock_ids(style, merges_as_strings, text):
    text += " <think>a<tool_call>"
    tokenizer = loaded(style, merges_as_strings)
    expected = style().encode(encodable(text), add_special_tokens=False).ids
    assert tokenizer.encode(text) == tokenizer.reference.encode(text) == expected


def test_byte_fallback_and_special_tokens():
    llama, qwen = loaded(llama_style, False), loaded(qwen_style, False)
    assert llama.tokenize("é")[-2:] == ["<0xC3>", "<0xA9>"]
    assert llama.decode(llama.encode("we é🦊")) == "we é🦊"
    assert (
        llama.encode("we</s>", add_special_tokens=True, allow_special=True)
        == llama_style().encode("we</s>").ids
    )
    assert qwen.special_tokens == {"<|im_start|>": 500, "<|im_end|>": 501}
    assert 501 not in qwen.encode("<|im_end|>")
    assert qwen.encode("<|im_end|><tool_call>", allow_special=True) == [501, 502]


def test_a_stored_length_does_not_cut_the_text():
    stock = Tokenizer.from_str(qwen_style().to_str())
    stock.enable_truncation(3)
    assert load(stock.to_str().encode()).encode(REAL_TEXT[-1]) == qwen_style().encode(REAL_TEXT[-1]).ids


@cache
def hub_folder(name):
    try:
        return hub.download(name, Job())
    except IonError as error:
        pytest.skip(f"offline: {error}")


@pytest.mark.parametrize(
    ("name", "lossless"),
    [
        ("openai-community/gpt2", True),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", True),
        ("google-bert/bert-base-uncased", False),
        ("google-t5/t5-small", False),
    ],
)
def test_published_tokenizers(name, lossless):
    stock = Tokenizer.from_file(str(hub_folder(name) / "tokenizer.json"))
    tokenizer = load(name)
    assert tokenizer.vocab_size == stock.get_vocab_size()
    for text in REAL_TEXT:
        assert tokenizer.encode(text, add_special_tokens=True, allow_special=True) == stock.encode(text).ids
        assert tokenizer.reference.encode(text) == tokenizer.encode(text)
    assert (tokenizer.decode(tokenizer.encode(REAL_TEXT[-1])) == REAL_TEXT[-1]) == lossless


def test_a_vocabulary_and_merges_folder(tmp_path):
    stock = Tokenizer(models.BPE())
    stock.pre_tokenizer = pre.ByteLevel(add_prefix_space=False)
    options = {"special_tokens": ["<|endoftext|>"], "initial_alphabet": pre.ByteLevel.alphabet()}
    stock.train_from_iterator([*make_prose(3), "## " * 99], trainers.BpeTrainer(vocab_size=400, **options))
    stock.add_tokens(["<extra>"])
    stock.model.save(str(tmp_path))
    (tmp_path / "added_tokens.json").write_text('{"<extra>": 400}')
    text = "we ## can<extra><|endoftext|>"
    for source in (tmp_path, tmp_path / "vocab.json"):
        assert load(source).encode(text, allow_special=True) == stock.encode(text).ids


def test_a_vocabulary_takes_its_rule_from_the_files_beside_it(tmp_path):
    stock = Tokenizer.from_str(smol_style().to_str())  # a copy, since other tests share it
    stock.add_special_tokens(["<s>", "</s>"])
    stock.model.save(str(tmp_path))
    (tmp_path / "vocab.json").write_text(json.dumps(stock.get_vocab()))
    (tmp_path / "config.json").write_text('{"model_type": "roberta"}')
    assert load(tmp_path).decode(load(tmp_path)("we").input_ids) == "<s>we</s>"
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "Qwen2Tokenizer"}')
    with pytest.raises(IonError, match="how Qwen2Tokenizer splits text"):
        load(tmp_path)
    stock.save(str(tmp_path / "tokenizer.json"))
    assert load(tmp_path / "vocab.json").encode("in  2026") == stock.encode("in  2026").ids


def test_ion_files_load_from_a_path_or_bytes(tokenizer, tokenizer_file):
    for source in (tokenizer_file, str(tokenizer_file), b"\xef\xbb\xbf" + tokenizer_file.read_bytes()):
        assert load(source).to_bytes() == tokenizer.to_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x0a\x0e\x0a\x05<unk>", "not valid JSON"),
        (b"[1, 2]", "neither an ion nor"),
        (b'{"model": {"type": "Novel"}}', "not a tokenizer that"),
        (b'{"model": {"type": "BPE"}, "version": "2.0"}', "saved by `tokenizers` 1.0"),
        (b'{"model": {"type": "BPE", "vocab": {}, "merges": []}}', "empty vocabulary"),
        (b'{"model": {"type": "BPE", "vocab": {"a": 2147483648}, "merges": []}}', "far above"),
        (b'{"tokenizer_class": "BPETokenizer", "vocab": {"a": 2147483648}, "merges": []}', "far above"),
        (b'{"tokenizer_class": "SuperBPETokenizer", "version": 2}', "upgrade ion"),
        (b'{"tokenizer_class": "SuperBPETokenizer", "version": 1}', "not a tokenizer that"),
        (b'{"tokenizer_class": "BPETokenizer", "version": 2, "vocab": {}}', "upgrade ion"),
        (b'{"tokenizer_class": "BPETokenizer", "vocab": {}, "merges": 3}', "list"),
    ],
)
def test_an_unsupported_file_is_named(content, message, tmp_path):
    (tmp_path / "odd.json").write_bytes(content)
    with pytest.raises(IonError, match=f"odd.json.*{message}"):
        load(tmp_path / "odd.json")


@pytest.mark.parametrize("name", ["tokenizer.json", "./absent", "a/b/c", "here/absent", ""])
def test_a_mistyped_path_is_not_looked_up_on_the_hub(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "download", None)
    (tmp_path / "here").mkdir()
    with pytest.raises(IonError, match="no tokenizer at"):
        load(name)


def test_hub_failures_get_one_line_each(tmp_path):
    files = {"tokenizer.json": qwen_style().to_str().encode(), "chat_template.jinja": b"its template"}
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            model, file = self.path.split("/")[2], self.path.split("/")[-1]
            requests.append(model)
            if model == "Slow":
                return time.sleep(1.5)
            # `Busy` refuses its first request, and all those after the first load.
            serves = model == "Busy" and requests.count(model) > 1 and "Slow" not in requests
            body = files.get(file, b"") if serves else b""
            status = {"Busy": 429, "Limited": 429, "Refused": 401}.get(model, 404)
            self.send_response((200 if body else 404) if serves else status)
            self.send_header("X-Error-Code", "" if serves else model)
            self.send_header("X-Error-Message", "Invalid credentials in Authorization header")
            self.send_header("Retry-After", "0" if model == "Busy" else "900")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    script = """
import sys, ion_engine
for name in sys.argv[1:]:
    try: print(ion_engine.load(name).chat_template)
    except ion_engine.IonError as error: print(error)
"""
    expected = [
        ("RepoNotFound", "no file, directory or model org/RepoNotFound"),
        ("GatedRepo", "is gated: accept its terms at https://huggingface.co/org/GatedRepo,"),
        ("EntryNotFound", "has no tokenizer.json"),
        ("Refused", "refuses your login for org/Refused (401)"),
        ("Limited", "(429). Try again in 900 s"),
        ("Busy", "its template"),
        ("Slow", "too slow"),
        ("Busy", "its template"),
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DOWNLOAD_TIMEOUT": "1",
        }
        command = [sys.executable, "-c", script, *(f"org/{model}" for model, _ in expected)]
        lines = subprocess.run(command, env=environment, capture_output=True, text=True).stdout.splitlines()
        server.shutdown()
    for line, (_, message) in zip(lines, expected, strict=True):
        assert message in line
