"""The pages that answer which tokenizer to use."""

import json
import re
import shlex
from pathlib import Path

from click.testing import CliRunner
from rich import filesize

from ion_engine import build, families
from ion_engine.corpus import Corpus, Mix
from ion_engine.corpus.mix_file import read_tables
from ion_engine.evaluation import advice, measure
from ion_tui.app import preferences
from ion_tui.app.navigation import PLACE_OF, PLACES
from ion_tui.app.widgets.paths import completed
from ion_tui.cli import ion
from ion_tui.display.source import Source
from tests.support import make_prose
from tests.tui.app.driving import driving


async def test_compare_and_benchmark_measure_a_saved_tokenizer_on_a_test_text(
    tokenizer, tokenizer_file, prose
):
    Path("test.txt").write_text("".join(make_prose(4, seed=3)))
    words = families.train("word", prose, 300)
    words.save("words.json")
    measured = measure(words, Corpus("test.txt"))
    async with driving(tokenizer_file) as user:
        await user.press("escape", "4", "f5")
        await user.fill("Input", "words.json", "enter", "f8")
        await user.paste("test.txt")
        await user.press("enter")
        row = next(line for line in user.text.split("\n") if "words.json 300" in line).split()
        assert (row[3], row[6]) == (f"{measured.tokens:,}", f"{measured.unknown_share:.1%}")
        await user.see("fewest tokens with no loss: ")
        assert "no loss: words.json" not in user.text
        best = user.app.screen.comparison.entries[0].wins[0]
        await user.press("enter")
        assert user.session.text == best.text
        assert [pane.view.tiles.tally for pane in user.app.screen.panes] == best.tallies

        await user.go("trial")
        assert user.find("#against").value == "bpe, words.json"
        await user.go("benchmark")
        await user.fill("#against", "words.json")
        await user.fill("#vocab_size", "500 800", "enter")
        assert sum("words.json" in str(row.prompt) for row in user.find("#results").options) == 1
        assert user.app.screen.report.results[-1].measurement == measured
        await user.see(f"{measured.unknown_share:.1%}")
        await user.go("compare")
        assert [pane.recipe.title for pane in user.app.screen.panes] == ["ion", "words.json"]
        await user.press("f9")
        assert CliRunner().invoke(ion, shlex.split(user.app.clipboard)[1:]).exit_code == 0


async def test_a_model_size_gives_advice_beside_the_slider(monkeypatch):
    monkeypatch.setattr(advice, "SIZES", (1024,))
    async with driving() as user:
        await user.press("2")
        await user.fill("#parameters", "100M", "enter")
        await user.see("Use 1,024 tokens")
        await user.press("f9")
        assert user.app.clipboard == "ion advise corpus.txt --max-vocab 800 --parameters 100000000"
        assert "Use 1,024 tokens" in CliRunner().invoke(ion, shlex.split(user.app.clipboard)[1:]).stdout
        found = user.find("AdvicePanel").advice
        assert abs(found.model.parameters(found.recommended) - 10**8) < 2 * 10**6
        assert user.find("Slider").advised == 1024 and user.session.settings.max_vocab == 800
        await user.click("#advise")
        await user.see("--max-vocab 1024")

        await user.fill("#depth", "0")
        await user.see("“Depth” must be")
        await user.fill("#depth", "2")
        await user.fill("#width", "64")
        await user.fill("#training_text", "5 GB")
        assert user.find("AdvicePanel").advice.training_bytes == 5 * 10**9
        await user.see("With 1,024 the model has 229k parameters")  # 12 × 64² × 2 + 2 × 64 × 1,024


async def test_a_mix_is_made_built_guarded_and_measured_by_source():
    Path("sums.txt").write_text("".join(f"{n} + 7 = {n + 7}\n" for n in range(900)))
    async with driving() as user:
        await user.press("plus")
        await user.fill("#path", "sums.txt", "enter")
        await user.paste("0.25")
        await user.see("80.0%")
        await user.see(f"20.0%  {filesize.decimal(Path('sums.txt').stat().st_size)}, read ")
        await user.press("escape", "2")  # with no confirmation
        await user.see("$ ion tokenize --mix")
        mix = Mix.from_file(user.session.source.paths[0])
        assert [(share.name, share.share) for share in mix.shares()] == [
            ("corpus.txt", 0.8),
            ("sums.txt", 0.2),
        ]
        await user.press("enter")
        assert "Tokens that need a look: rare" in str(user.find("#summary").content)
        built = user.session.current.tokenizer
        assert built.to_bytes() == build(mix, 800).to_bytes()
        await user.press("s")
        await user.fill("Input", "sums.txt", "enter")
        await user.see("sums.txt is one of the files being read")
        await user.press("escape", "4", "f8")
        await user.click("#shortcut")
        await user.pilot.resize_terminal(80, 60)
        await user.see(f"{measure(built, mix.by_source()['sums.txt']).tokens:,}")


async def test_a_mix_file_is_edited_and_keeps_its_options():
    Path("mix.toml").write_text(
        'max_repeats = 3\n[[source]]\npath = "corpus.txt"\nweight = 3\nname = "[b]"\n'
        'document_separator = "\\n"\n'
        '[[source]]\npath = "corpus.txt"\nweight = 1\n'
    )
    tables, _ = read_tables("mix.toml")
    async with driving(source=Source(("mix.toml",), mix=True)) as user:
        await user.see("75.0%")
        user.find("Menu").focus()
        await user.press("j", "plus")
        await user.fill("#path", "sample", "enter")
        await user.see("20.0%")
        await user.click("#drop")
        await user.see("75.0%")
        await user.click("#save_mix")
        await user.fill("Input", "new.toml", "enter")
        assert user.session.source == Source(("new.toml",), mix=True)
    assert read_tables("new.toml") == (tables, 3)


async def test_an_error_names_the_field_and_a_new_source_starts_afresh():
    Path("notes.jsonl").write_text(json.dumps({"a, b": "Soon", "data": {"body": "as soon as we can"}}))
    async with driving(source="notes.jsonl") as user:
        await user.see("“Text field”")
        assert "--text-field" not in user.text
        await user.fill("#text_field", '"a, b", data.body')
        assert user.session.source.options == {"text_field": ("a, b", "data.body")}
        await user.see("as soon as we can")
        await user.fill("#path", "corpus.txt")
        assert user.session.source.options == {}
        await user.fill("#document_separator", r"\n")
        assert len(list(user.session.source.open())) == len(Path("corpus.txt").read_text().splitlines())


async def test_all_six_places_show_and_the_palette_and_the_keys_lead_to_the_pages():
    assert [place.key for place in PLACES] == list("123456") and len(PLACE_OF) <= 12
    async with driving(source=None) as user:
        top = user.text.split("\n")[0]
        assert re.findall("[A-Z][a-z]+", top) == ["Corpus", "Build", "Explore", "Compare", "Extend", "Ship"]
        titles = [command.title.lower() for command in user.app.get_system_commands(user.app.screen)]
        assert all(
            any(word in title for title in titles) for word in ("extend", "shard", "chat", "mask", "model")
        )
        await user.pilot.click("TopBar", offset=(top.index("Ship"), 0))
        await user.until(lambda: user.app.destination == "ship")
        await user.see("There is no tokenizer yet")
        await user.pilot.click("KeyBar", offset=(user.text.split("\n")[-1].index("Help"), 0))
        await user.see("Everywhere")


async def test_a_path_is_completed_and_recalled():
    Path("books").mkdir()
    Path("books/emma.txt").write_text("Emma")
    preferences.add_to_history("corpus.txt", "org/name")
    async with driving(source=None) as user:
        await user.press("1", "right", "tab", "b", "tab", "e", "tab")
        assert user.session.source.paths == ("books/emma.txt",)
        await user.press("ctrl+r")
        assert user.session.source.paths == ("corpus.txt",)
        await user.press("tab")
        assert user.app.focused.id == "pick_file"
    assert completed("or") == "org/name" and completed("books/") == "books/"


async def test_the_keys_of_the_pages_lead_on_until_something_is_typed(tokenizer_file):
    async with driving(tokenizer_file) as user:
        text, visited = user.session.text, []
        for key in ("4", "3", "right_square_bracket", "3", "4", "left_square_bracket", "5", "6", "3"):
            await user.press(key)
            visited.append(user.app.destination)
        assert visited[:2] == ["compare", "preview"]
        assert visited[2:] == ["vocabulary", "preview", "compare", "trial", "extend", "ship", "preview"]
        assert user.session.text == text and "⁴Compare" in user.text
        await user.press("a", "4")
        assert user.session.text == "a4" and "⁴Compare" not in user.text


async def test_the_palette_does_not_open_over_a_dialog():
    async with driving() as user:
        await user.press("o", "ctrl+p")
        assert type(user.app.screen).__name__ == "PickTokenizer"
        await user.press("escape", "ctrl+p", *"shard")
        await user.see("Ship › Exports and shards")
        await user.press("enter")
        await user.until(lambda: user.app.destination == "ship")
