import gzip
import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from ion_engine import families
from ion_tui.cli import ion
from tests.support import HARD_TEXTS


@pytest.fixture(autouse=True)
def folder(tokenizer_file, tmp_path, monkeypatch):
    shutil.copy(tokenizer_file, tmp_path / "tokenizer.json")
    monkeypatch.chdir(tmp_path)


def run(line, input=None, status=0):
    result = CliRunner().invoke(ion, line, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.mark.parametrize("text", [*HARD_TEXTS, "old\rMac\r"], ids=range(len(HARD_TEXTS) + 1))
def test_a_text_file_comes_back_exactly(tokenizer, text):
    Path("a.txt").write_bytes(text.encode())
    run("retokenize a.txt -o a.ids")
    assert list(map(int, Path("a.ids").read_text().split())) == tokenizer.encode(text)
    assert run("decode a.ids").stdout_bytes == text.encode()


def test_records_come_back_as_records_or_as_lines():
    texts = [*HARD_TEXTS, "lone \ud83e"]
    Path("a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    run("retokenize a.jsonl -o a.ids.gz")
    assert gzip.decompress(Path("a.ids.gz").read_bytes()).count(b"\n") == len(texts)
    run("decode a.ids.gz -o back.jsonl")
    assert [json.loads(line)["text"] for line in Path("back.jsonl").read_bytes().splitlines()] == texts
    ids = run("retokenize - --text-field text", '"one" "two\\n" "three"').stdout
    assert run("decode -", ids).stdout == "one\ntwo\nthree"


def test_tokens_show_where_phrases_end(tokenizer):
    tokens = tokenizer.tokens(" as soon as\x1b")
    assert run("retokenize - --format tokens", " as soon as\x1b").stdout == "[as soon as] [<0x1B>]\n"
    both = run("retokenize - --format both", " as soon as\x1b").stdout
    assert both == "".join(f"{token.id}\t{token.token}\n" for token in tokens) + "\n"


def test_encode_is_a_second_name():
    assert run("encode -", "we can walk").stdout == run("retokenize -", "we can walk").stdout != ""


def test_conversations_need_a_template_or_as_text():
    Path("a.jsonl").write_text(json.dumps({"messages": [{"role": "user", "content": "Hi"}]}))
    for line in ("encode a.jsonl", "encode a.jsonl --format bin -o out --document-marks both"):
        [error] = run(line, status=1).stderr.splitlines()
        assert "--chat chatml, or use --as-text" in error and not Path("out").exists()
        summary = run(f"{line} --as-text").stderr
    assert "starts with id 2 and ends with id 3" in summary and run("decode out").stdout == "Hi"


def test_a_pasted_list_is_decoded(tokenizer):
    assert run("decode -", f"\ufeff{tokenizer.encode('we can walk')}\r\n").stdout == "we can walk"


@pytest.mark.parametrize("name", ["tokenizer.json", "other.json"])
def test_shards_round_trip_with_any_tokenizer(prose, name):
    families.train("bpe", prose[:3], 300).save("other.json")
    Path("a.txt").write_text(prose[0])
    summary = run(f"retokenize a.txt -t {name} --format bin -o out --val-split 0.2 --shard-size 100").stderr
    assert "train_*.bin" in summary and "uint16" in summary
    assert sorted(run(f"decode out -t {name}").stdout.split()) == sorted(prose[0].split())


@pytest.mark.parametrize("format", ["ids", "tokens", "both", "bin", "llm.c", "megatron"])
def test_spelled_special_tokens_are_counted_or_get_their_ids(format):
    text = "one<eos>two <pad><eos>"
    Path("a.txt").write_text(text)
    outputs = []
    for flag in ("", "--allow-special"):
        summary = run(f"retokenize a.txt --format {format} -o out {flag}").stderr
        assert ("spelled 3 times (<eos> 2, <pad> 1)" in summary) == (not flag)
        outputs.append(b"".join(map(Path.read_bytes, [*Path().glob("out/train*.bin")] or [Path("out")])))
        assert format in ("tokens", "both") or run("decode out").stdout == text
    assert len(outputs[1]) < len(outputs[0])
    assert "spelled 3 times" in run("retokenize a.txt").stderr


@pytest.mark.parametrize(
    ("line", "message", "status"),
    [
        ("retokenize a.txt --format bin", "needs -o", 2),
        ("retokenize a.txt --format llm.c -o out --val-by document", "needs --val-split", 2),
        ("retokenize a.txt --format bin -o out --val-split 0.1 --val-by tail --val-seed 1", "no effect", 2),
        ("retokenize a.txt --format bin -o out --val-seed 0", "--val-seed needs --val-split", 2),
        ("retokenize a.txt --force", "--force is for shards", 2),
        ("retokenize a.txt --val-split 0.1", "--val-split is for shards", 2),
        ("retokenize a.txt --format bin -o out --shard-size 1GB", "not a whole number", 2),
        ("retokenize a.txt --format bin -o a.txt", "it is a file", 1),
        ("retokenize - --format bin -o out --cluster local", "cannot read standard input", 1),
        ("retokenize a.txt -o a.txt", "a.txt is one of the files being read", 1),
        ("retokenize a.txt -o missing/a.ids", "Cannot write missing/a.ids", 1),
        ("retokenize b.txt", "no file or directory b.txt", 1),
        ("decode a.txt -o kept.txt", "a.txt, line 1: 'words' is not an id", 1),
        ("decode b.ids", "b.ids", 1),
    ],
)
def test_mistakes_get_one_line_and_lose_nothing(line, message, status):
    for name in ("a.txt", "kept.txt"):
        Path(name).write_text("words")
    [error] = run(line, "", status).stderr.splitlines()
    assert message in error
    assert Path("a.txt").read_text() == Path("kept.txt").read_text() == "words"
