"""What users stored with a release opens whole. Each folder is named after the release's commit."""

import json
import pickle
import pickletools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from click.testing import CliRunner

from ion_engine import Tokenizer, iterate, load, write_extension
from ion_tui.cli import ion

HERE = Path(__file__).parent
FORMAT_1 = [f"ff6a33b/{name}" for name in ("default", "classic", "take-needed", "iterated")]
FORMAT_2 = [f"42973a1/{name}" for name in ("default", "bytes", "chat")] + ["0978007/pairs", "0978007/chat"]


def stored(name):
    return json.loads((HERE / name).read_bytes())


def run(*arguments):
    result = CliRunner().invoke(ion, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def texts_of(shards, tokenizer):
    lines = run("decode", shards, "-t", tokenizer, "--format", "jsonl")
    return [json.loads(line)["text"] for line in lines.split("\n")[:-1]]


def assert_as_released(tokenizer, name):
    for text, ids, *decoded in stored(f"{name}.ids.json"):
        assert tokenizer.encode(text) == ids
        assert not decoded or [tokenizer.decode(ids)] == decoded


@pytest.mark.parametrize(
    "name", [*FORMAT_1, *FORMAT_2, "ff6a33b/1.0-default", "ff6a33b/1.0-classic", "ff6a33b/family"]
)
def test_a_file_gives_its_ids_and_text_and_saves_as_it_was(name, tmp_path, each_encoder):
    tokenizer = load(HERE / f"{name}.json")
    assert_as_released(tokenizer, name)
    tokenizer.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == stored(f"{name}.json")


@pytest.mark.parametrize("name", FORMAT_1 + FORMAT_2)
def test_a_file_is_iterated_in_its_own_format(name, prose):
    old = Tokenizer.from_file(HERE / f"{name}.json")
    new = iterate(old, prose[:50], add=20).tokenizer
    assert len(new) == len(old) + 20 and old.get_vocab().items() <= new.get_vocab().items()
    assert json.loads(new.to_bytes())["version"] == stored(f"{name}.json")["version"]


@pytest.mark.parametrize("name", FORMAT_1 + FORMAT_2)
def test_a_file_is_exported(name, tmp_path):
    Tokenizer.from_file(HERE / f"{name}.json").save_pretrained(tmp_path)
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    stock.encode_special_tokens = True
    for text, ids, decoded in stored(f"{name}.ids.json"):
        assert (stock.encode(text).ids, stock.decode(ids)) == (ids, decoded)


@pytest.mark.parametrize("name", ["ff6a33b/default", "42973a1/chat", "0978007/pairs"])
def test_an_export_loads(name):
    assert_as_released(Tokenizer.from_pretrained((HERE / name).with_name("export")), name)


@pytest.mark.parametrize("name", ["pairs.json", "export"])
def test_limits_on_tokens_hold_when_iterating(name):
    old = load(HERE / "0978007" / name)
    texts = [f"In 1987 they left.\nThe rest of {number} stayed.\n" * 9 for number in range(40)]
    new = iterate(old, texts, add=20).tokenizer
    added = [new.decode([id]) for id in range(len(old), len(new))]
    assert any("they left" in token for token in added)
    assert not [token for token in added if re.search(r"\d{3}|\n\S", token)]


def test_a_pickle_loads():
    assert_as_released(pickle.loads((HERE / "0978007/pairs.pickle").read_bytes()), "0978007/pairs")


def test_pickles_of_the_other_kinds_load_and_pickle_again():
    old = pickle.loads((HERE / "0978007/kinds.pickle").read_bytes())
    texts, ids = stored("0978007/kinds.ids.json")
    again = pickle.dumps(old)
    assert not [text for _, text, _ in pickletools.genops(again) if re.fullmatch(r"_\w+", str(text))]
    for kinds in (old, pickle.loads(again)):
        assert {name: each(texts, padding=True)["input_ids"] for name, each in kinds.items()} == ids
        assert [name for name, each in kinds.items() if each.is_published] == ["published"]
        assert kinds["published"].published_config == load(HERE / "0978007/write-only").published_config
        assert [kinds[name].family for name in ("wordpiece", "superbpe")] == ["wordpiece", "superbpe"]


@pytest.mark.parametrize("name", ["42973a1/chat.json", "42973a1/export", "0978007/chat.json"])
def test_a_conversation_gives_its_ids(name):
    messages, ids = stored(Path(name).with_name("conversation.json"))
    assert load(HERE / name).apply_chat_template(messages, return_dict=True)["input_ids"] == ids


@pytest.mark.parametrize("has_version", [True, False])
def test_an_extension_loads(has_version, tmp_path):
    folder = shutil.copytree(HERE / "42973a1/extension", tmp_path / "extension")
    parts = stored("42973a1/extension/extension.json")["parts"]
    if not has_version:
        (folder / "extension.json").write_text(json.dumps({"parts": parts}))
    extended, base = load(folder), load(HERE / "42973a1/base")
    assert_as_released(extended, "42973a1/extension")
    assert all(extended.decode([int(id)]) == base.decode(old) for id, old in parts.items())


def test_a_write_only_extension_reads_as_its_base_and_decodes_its_phrases():
    extended, base = load(HERE / "0978007/write-only"), load(HERE / "0978007/base")
    assert_as_released(extended, "0978007/write-only")
    assert_as_released(extended, "0978007/base")
    assert_as_released(load(HERE / "0978007/write-only/phrases"), "0978007/phrases")
    assert all(extended.decode(ids) == text for _, ids, text in stored("0978007/phrases.ids.json"))
    parts = stored("0978007/write-only/extension.json")["parts"]
    assert all(extended.decode([int(id)]) == base.decode(old) for id, old in parts.items())


@pytest.mark.parametrize("name", ["42973a1/extension", "0978007/write-only"])
def test_an_extension_is_extended_again_and_keeps_its_record(name, prose, tmp_path):
    write_extension(HERE / name, prose[:10], tmp_path, add=5, write_only=name.endswith("write-only"))
    old, new = stored(f"{name}/extension.json")["parts"], stored(tmp_path / "extension.json")["parts"]
    assert len(new) == len(old) + 5 and old.items() <= new.items()


@pytest.mark.parametrize(
    ("shards", "tokenizer"),
    [
        ("ff6a33b/shards", "ff6a33b/default"),  # version 1
        ("42973a1/shards", "42973a1/default"),
        ("0978007/shards", "0978007/pairs"),  # version 3
        ("0978007/llm.c-shards", "0978007/pairs"),
        ("0978007/megatron-shards", "0978007/pairs"),
    ],
)
def test_shards_decode(shards, tokenizer):
    texts = [text for text, _, _ in stored(f"{tokenizer}.ids.json") if text]
    assert texts_of(HERE / shards, HERE / f"{tokenizer}.json") == texts


@pytest.mark.parametrize(("release", "first"), [("42973a1", "train_000000.bin"), ("0978007", "train.bin")])
def test_shards_of_conversations_decode(release, first):
    """Those of 42973a1 are of version 2."""
    folder, (_, ids) = HERE / release, stored(f"{release}/conversation.json")
    assert np.fromfile(folder / "chat-shards" / first, "<u2")[: len(ids)].tolist() == ids
    assert (
        texts_of(folder / "chat-shards", folder / "chat.json") == [load(folder / "chat.json").decode(ids)] * 2
    )


@pytest.mark.parametrize("edited", [False, True])
def test_a_folders_record_tells_ions_files_from_edited_ones(edited, tmp_path):
    folder = shutil.copytree(HERE / "0978007/export", tmp_path / "export")
    if edited:
        (folder / "tokenizer_config.json").write_text('{"mine": 1}')
    result = CliRunner().invoke(ion, ["export", "-t", str(HERE / "0978007/chat.json"), "-o", str(folder)])
    assert ("--force" in result.stderr) == bool(result.exit_code) == edited
    assert_as_released(load(folder / "ion.json"), "0978007/pairs" if edited else "0978007/chat")


def test_events_are_an_attribute_of_the_package():
    subprocess.run([sys.executable, "-c", "import ion_engine; ion_engine.events.Notice"], check=True)
