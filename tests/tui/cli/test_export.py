import tokenizers
from click.testing import CliRunner

from ion_tui.cli import ion


def test_export_writes_a_folder_that_tokenizers_and_compare_read(tokenizer, tokenizer_file, tmp_path):
    folder, corpus = tmp_path / "[out]", tmp_path / "held_out.txt"
    corpus.write_text("as soon as we can")
    result = CliRunner().invoke(
        ion, ["export", "-t", str(tokenizer_file), "-o", str(folder), "-c", str(corpus)]
    )
    assert result.exit_code == 0, result.output
    assert str(folder) in result.stderr
    stock = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert stock.encode("as soon as we can").ids == tokenizer.encode("as soon as we can")
    assert CliRunner().invoke(ion, ["compare", str(tokenizer_file), str(folder)]).exit_code == 0


def test_a_missing_corpus_gets_one_line_and_no_folder(tokenizer_file, tmp_path):
    arguments = ["-t", str(tokenizer_file), "-o", str(tmp_path / "out"), "-c", str(tmp_path / "absent.txt")]
    result = CliRunner().invoke(ion, ["export", *arguments])
    assert result.exit_code != 0
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())
