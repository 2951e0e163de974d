import json

import pytest
from click.testing import CliRunner

from ion_engine.families import train
from ion_tui.cli import ion
from tests.support import HARD_TEXTS


def run(*arguments, code=0):
    result = CliRunner().invoke(ion, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == (code == 0), result.output
    return result


@pytest.fixture(scope="module")
def corpus(prose, tmp_path_factory):
    path = tmp_path_factory.mktemp("measuring") / "corpus.txt"
    path.write_text("".join(prose))
    return path


@pytest.fixture(scope="module")
def wordpiece(prose, corpus):
    path = corpus.with_name("[bold]pieces.json")
    train("wordpiece", prose, 300).save(path)
    return path


def test_stats(tokenizer, tokenizer_file, corpus):
    tokens = len(tokenizer.encode(corpus.read_text()))
    found = json.loads(run("stats", "-t", tokenizer_file, "-c", corpus, "--json", "--top", 2).stdout)
    assert sum(found["classes"].values()) == found["vocab_size"] == tokenizer.vocab_size
    assert (found["corpus"]["tokens"], len(found["corpus"]["top_phrases"])) == (tokens, 2)
    shown = run("stats", "-t", tokenizer_file, "-c", corpus).stdout
    assert f"{tokens:,}" in shown and found["corpus"]["top_phrases"][0]["text"] in shown
    assert "Tokens per word" not in run("stats", "-t", tokenizer_file).stdout


def test_look_at_a_token_and_remove_it(tokenizer_file, corpus):
    mix, fixed = corpus.with_name("mix.toml"), corpus.with_name("fixed.json")
    mix.write_text(f'[[source]]\npath = "{corpus.name}"\nweight = 1\n')
    assert "Needs a look" in run("stats", "-t", tokenizer_file, "--mix", mix).stdout
    looking = "stats", "-t", tokenizer_file, "-c", corpus, "--token", "garden"
    token = json.loads(run(*looking, "--json").stdout)
    assert f"{token['uses']:,}, in 1 document" in run(*looking).stdout and len(token["passages"]) == 3
    run("iterate", corpus, "-t", tokenizer_file, "--remove", "garden", "--remove", "river", "-o", fixed)
    changes = json.loads(fixed.with_suffix(".changes.json").read_text())["replaced"]
    assert token["id"] in [change["id"] for change in changes]
    assert "garden" not in fixed.read_text() and "river" not in fixed.read_text()


def test_stats_take_other_tokenizers(wordpiece, corpus):
    assert "lossy" in run("stats", "-t", wordpiece, "-c", corpus).stdout


def test_compare(tokenizer_file, wordpiece, corpus):
    text = "as soon as " + "".join(HARD_TEXTS) + "\udc80"
    shown = run("compare", tokenizer_file, wordpiece, "-c", corpus, "--text", text).stdout
    for expected in ("as│ soon│ as│", "other size", "lossy", "estimate", "is mixed", "[bold]", "wins most"):
        assert expected in shown
    assert "\x1b" not in shown
    first, second = json.loads(run("compare", tokenizer_file, wordpiece, "--text", text, "--json").stdout)[
        "tokenizers"
    ]
    assert len(first["split"]) != len(second["split"])


def test_compare_has_rows_for_each_source_of_a_mix(tokenizer_file, wordpiece, corpus):
    mix = corpus.with_name("mix.toml")
    mix.write_text(
        "".join(f'[[source]]\npath = "corpus.txt"\nweight = 1\nname = "{n}"\n' for n in ("one", "[two]"))
    )
    shown = run("compare", tokenizer_file, wordpiece, "--mix", mix).stdout
    assert "all sources" in shown and "[two]" in shown


def test_advise(corpus):
    arguments = ["advise", corpus, "--width", 64, "--depth", 2, "--max-vocab", 1100]
    found = json.loads(run(*arguments, "--json", "--training-text", "1.5 GB").stdout)
    assert found["training_bytes"] == 1_500_000_000
    assert [one["embedding_parameters"] for one in found["estimates"][:2]] == [1024 * 128, 1100 * 128]
    shown = run(*arguments).stdout
    assert (
        f"Use {min(found['estimates'][-1]['size'], 4096):,} tokens" in shown
        and "Too little text for a model to learn 1,100" in shown
        and "estimates" in shown
    )
    assert "such as 500MB" in run(*arguments, "--training-text", "1000", code=1).stderr
    assert "--depth must be" in run("advise", corpus, "--depth", 0, code=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("advise sample --take-needed", "No such option"),
        ("trial sample --take-needed", "No such option"),
        ("stats --max-samples 3", "--max-samples is for reading a corpus"),
        ("export -o out --text-field body", "--text-field is for reading a corpus"),
        ("compare a b --top 2", "give one with -c"),
        ("decode train.bin --encoding latin-1", "shards are binary"),
        ("export -o out --to tiktoken --no-allow-special", "no effect"),
        ("export -o out --to nanochat --end-of-turn <eos>", "no effect"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(line, message, tokenizer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tokenizer.save("tokenizer.json")
    assert message in run(*line.split(), code=1).stderr


@pytest.mark.parametrize(("name", "against"), [("my dir/a.json", "byte, {}"), ("one, two/a.json", "{}")])
def test_against_takes_a_path_with_a_space_or_a_comma(name, against, corpus, tokenizer, tmp_path):
    (path := tmp_path / name).parent.mkdir()
    tokenizer.save(path)
    shown = run("benchmark", corpus, "--vocab-size", 300, "--against", against.format(path), "--json").stdout
    assert json.loads(shown)["results"][-1]["vocab_size"] == len(tokenizer)


def test_benchmark_sweeps_one_file_and_saves(corpus, tmp_path):
    output = tmp_path / "results.csv"
    shown = run("benchmark", corpus, "--vocab-size", "400,500", "--against", "bpe,word", "-o", output).stdout
    for expected in (
        "fewer tokens than bpe",
        "Attention, est.",
        "word is lossy",
        "by vocabulary size",
        "mixed",
    ):
        assert expected in shown
    assert len(output.read_text().splitlines()) == 7


def test_a_classic_benchmark_is_marked(corpus):
    arguments = ["benchmark", corpus, "--vocab-size", 400, "--classic", "--max-phrase-layers", 0, "--json"]
    found = json.loads(run(*arguments).stdout)
    assert [(row["name"], row["lossy"]) for row in found["results"]] == [("ion", True), ("bpe", False)]
    assert "ion is lossy" in found["verdicts"]["400"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--against", "bep"], "no family 'bep'"),
        (["--vocab-size", "8,000,16,000"], "write sizes as"),
        (["--vocab-size", "400", "--max-vocab", "500"], "give one"),
        (["--vocab-size", "many"], "not a whole number"),
        (["--vocab-size", "100,400"], "minimum is 260"),
        (["-o", "results.txt"], ".json or .csv"),
        (["--vocab-size", "8,000"], "too small to split"),
    ],
)
def test_benchmark_refuses_bad_input(arguments, message, tmp_path):
    (tmp_path / "tiny.txt").write_text("Hello.")
    assert message in run("benchmark", tmp_path / "tiny.txt", *arguments, code=1).stderr


def test_benchmark_replaces_earlier_results_but_not_a_tokenizer(tokenizer, corpus, tmp_path):
    output = tmp_path / "out.json"
    tokenizer.save(output)
    assert "is a tokenizer" in run("benchmark", corpus, "-o", output, code=1).stderr
    assert output.read_bytes() == tokenizer.to_bytes()
    output.write_text('{"version": 1, "results": []}')
    run("benchmark", corpus, "--vocab-size", 300, "--against", "byte", "-o", output)
    assert json.loads(output.read_text())["results"]
