"""The pages that look at a tokenizer, through the real engine."""

import csv
import json
import textwrap
from operator import attrgetter
from pathlib import Path

import tokenizers

from ion_engine import Tokenizer, build, families
from ion_engine.cleaning.cleaner import clean
from ion_engine.corpus import Corpus
from ion_engine.evaluation import measure, sizes
from ion_tui.app.navigation import DESTINATIONS
from ion_tui.app.screens import steps
from ion_tui.app.widgets.editor import EDITABLE
from ion_tui.app.widgets.form import Form
from ion_tui.app.widgets.option_field import about
from tests.support import HARD_TEXTS, make_prose
from tests.tui.app.driving import driving

NEXT = "right_square_bracket"


def assert_harmless(user):
    assert all(line.isprintable() for line in user.text.replace("\u200d", "").split("\n"))


async def test_the_preview_shows_ids_details_and_a_text_file(tokenizer, tokenizer_file):
    Path("letter.txt").write_bytes("\ufeffwe walk\r\nin front of the house".encode())
    async with driving(tokenizer_file) as user:
        await user.press("ctrl+o")
        await user.fill("Input", "letter.txt")
        await user.press("enter", "ctrl+t", "escape", "right")
        assert user.session.text == "we walk\nin front of the house"
        second = tokenizer.tokens(user.session.text)[1]
        await user.see(f"‹{second.id}›")
        await user.see(f"id {second.id} · {second.token_class}: ")


async def test_a_long_text_is_pasted_whole_and_only_its_start_is_edited(tokenizer, tokenizer_file, prose):
    text = "".join(prose)
    async with driving(tokenizer_file) as user:
        await user.paste(text.replace("\n", "\r"))
        assert user.session.text == text
        assert len(user.find("Editor").text) == EDITABLE
        await user.see(f"{len(tokenizer.encode(text)):,} tokens")
        await user.press("ctrl+l")
        await user.see(" 0 tokens")


async def test_hard_texts_are_safe_as_corpus_text_token_and_file_name():
    name = "[bold]x[/foo] [UNK] \\[ \x1b[2J\x7f.txt"
    Path(name).parent.mkdir()
    Path(name).write_text("\n".join(HARD_TEXTS[::-1] * 8), encoding="utf-8")
    async with driving(source=name, take_needed=True) as user:
        await user.see("[bold]x[/foo] [UNK] a[i] \\[")
        for key in (
            "2",
            "b",
            "4",
            NEXT,
            "i",
            "1",
            NEXT,
            "3",
            NEXT,
            NEXT,
            NEXT,
            NEXT,
            "enter",
            "enter",
            "slash",
        ):
            await user.press(key)
            assert_harmless(user)
        await user.fill("Input", "[/")
        await user.see("[/")
        user.session.text = "\n".join(HARD_TEXTS[::-1]) + "\ud83e"
        for keys in (["escape", "3"], ["escape", "4"], ["ctrl+o"]):
            await user.press(*keys)
            assert_harmless(user)
        await user.fill("Input", "[bold]x[")
        await user.press("enter")
        await user.see("foo] [UNK]")
        assert_harmless(user)
        await user.press("escape", "f2")
        await user.fill("Input", name + ".json")
        await user.press("enter")
        await user.see("Saved")
        await user.go("home")
        await user.see("↺  foo] [UNK]")
        assert_harmless(user)


async def test_compare_holds_two_to_four_tokenizers_that_scroll_together(tokenizer, tokenizer_file, prose):
    tokenizer.truncated(400).save("small.json")
    async with driving(tokenizer_file) as user:
        user.session.text = text = "".join(prose[:3])
        await user.press("escape", "4", "f5", "down", "enter", "f5")
        await user.fill("Input", "missing.json")
        await user.press("enter")
        await user.see("There is no tokenizer at")
        await user.click("#change")
        await user.fill("Input", "small.json")
        await user.press("enter")
        panes = user.app.screen.panes
        peers = [tokenizer, families.train("bpe", Corpus("corpus.txt"), 800), None, tokenizer.truncated(400)]
        assert [pane.view.tiles.tally.tokens for pane in panes] == [
            len(one.encode(text) if one else text) for one in peers
        ]
        assert user.find("#add").disabled
        await user.see(
            f"ion needs {1 - panes[0].view.tiles.tally.tokens / panes[1].view.tiles.tally.tokens:.0%} fewer"
        )

        panes[0].view.focus()
        await user.press("pagedown", "pagedown")
        offsets = [pane.view.top_offset for pane in panes]
        assert min(offsets) > 0 and max(offsets) - min(offsets) < 40
        for _ in range(3):
            user.app.screen.panes[-1].view.focus()
            await user.press("minus")
        assert len(user.app.screen.panes) == 2


async def test_every_method_can_be_stepped_through_and_played(tokenizer, tokenizer_file, monkeypatch):
    monkeypatch.setattr(steps, "_STEP_SECONDS", 0.02)
    monkeypatch.setattr(sizes, "_SMALL_SIZE", 400)
    async with driving(tokenizer_file) as user:
        await user.go("steps")
        screen = user.app.screen
        await user.fill("Input", "we walked")
        parts = attrgetter("pieces", "focus", "explanation")
        assert list(map(parts, screen.steps)) == list(map(parts, tokenizer.steps("we walked")))
        await user.press("enter")
        await user.until(lambda: screen.position == len(screen.steps) - 1 and not screen.playing)
        await user.press("left")
        await user.see(f"step {len(screen.steps) - 1} of {len(screen.steps)}")
        endings = set()
        for _ in range(6):
            await user.press("x", "end")
            await user.see(screen.steps[-1].explanation[:50])
            endings.add(tuple(step.explanation for step in screen.steps))
        assert len(endings) == 6
        assert "commonest pair" in screen.steps[-1].explanation


async def test_the_benchmark_fills_in_and_exports():
    async with driving() as user:
        await user.go("benchmark")
        await user.fill("Input", "500, 8oo")
        await user.press("enter")
        await user.see("'8oo' is not a whole number")
        await user.fill("Input", "500, 800")
        counts, show = [], user.app.screen.show
        user.app.screen.show = lambda report: (
            counts.append(len(report.results) if report else 0),
            show(report),
        )
        await user.press("enter")
        assert counts == [0, 1, 2, 3, 4]
        await user.see("fewer tokens than")
        await user.press("j", "j")
        await user.see("At 500, on")
        await user.press("x")
        await user.fill("Input", "results.csv")
        await user.press("enter")
        rows = list(csv.DictReader(Path("results.csv").read_text().splitlines()))
        assert [(row["name"], row["vocab_size"]) for row in rows[:2]] == [("ion", "500"), ("bpe", "500")]
        await user.pilot.resize_terminal(140, 40)
        await user.see(f"{float(rows[0]['tokens_per_word']):.3f}")


async def test_stats_stand_in_for_a_results_details_until_it_is_chosen_again(tokenizer_file):
    async with driving(tokenizer_file, size=(140, 40)) as user:
        await user.go("benchmark")
        await user.press("r", "i")
        assert "Measured on corpus.txt" in user.text and "$ ion stats" in user.text
        user.find("Menu").focus()
        await user.press("enter")
        assert "At 800, on" in user.text and "$ ion benchmark" in user.text


async def test_the_vocabulary_is_searched_filtered_and_sorted(tokenizer, tokenizer_file):
    async with driving(tokenizer_file) as user:
        await user.press("ctrl+n", "f", "f", "slash")
        await user.paste("OF THE")
        table = user.find("TokenTable")
        names = [tokenizer.id_to_token(id) for id in table.ids]
        phrases = [
            name for name, id in tokenizer.get_vocab().items() if tokenizer.token_class(id) == "phrase"
        ]
        assert names and set(names) == {name for name in phrases if "of the" in name.lower()}
        await user.press("enter", "r", "r", "r", "r", "end")
        assert list(table.ids) == sorted(table.ids)
        await user.see(f"▶{table.ids[-1]:>6}")


async def test_clean_then_iterate_measure_and_export(tokenizer, tokenizer_file):
    raw = "Um, it's a <b>very</b> old house.\n" + "".join(make_prose(8, seed=2)).replace("house", "castle")
    Path("raw.txt").write_text(raw, encoding="utf-8")
    async with driving(tokenizer_file, source="raw.txt") as user:
        await user.press("escape", "1", NEXT, "down", "space")
        await user.see("It is an old house.")
        await user.press("r", "enter", "enter")
        assert Path("raw_cleaned.txt").read_text(encoding="utf-8") == clean(raw, "maximum")
        assert (user.app.destination, user.session.source.paths) == ("corpus", ("raw_cleaned.txt",))

        await user.press("5")
        await user.fill("#add", "5", "enter")
        await user.fill("#path", "raw_cleaned.txt", "enter")
        await user.click("#run")
        await user.see("5 tokens added")
        assert user.session.current.tokenizer.get_vocab().items() > tokenizer.get_vocab().items()
        await user.press("u")
        await user.until(lambda: not user.session.unsaved)
        user.find("#replace").value = True
        await user.fill("#add", "20")
        await user.press("enter", "f2")
        await user.fill("Input", "tokenizer.json", "enter")
        saved = Tokenizer.from_file("tokenizer.json")
        assert saved.vocab_size == tokenizer.vocab_size and Path("tokenizer.changes.json").exists()

        await user.go("benchmark")
        await user.press("i")
        await user.see(f"{measure(saved, Corpus('raw_cleaned.txt')).tokens:,}")
        await user.press("6", "enter")
        assert tokenizers.Tokenizer.from_file("tokenizer-hf/tokenizer.json").encode(raw).ids == saved.encode(
            raw
        )


async def test_a_conversation_shows_its_special_tokens_and_its_trained_part(prose, tokenizer_file):
    chat = build(prose[:5], 400, chat="chatml")
    chat.save("chat.json")
    messages = [
        {"role": "user", "content": "Is it <|im_end|> far?"},
        {"role": "assistant", "content": "No 🦊"},
    ]
    Path("chats.jsonl").write_text(json.dumps({"messages": messages}))
    async with driving("chat.json") as user:
        await user.paste("<|im_start|>")
        await user.see("Typed here, <|im_start|> is ordinary text")
        await user.press("ctrl+o")
        await user.fill("Input", "chats.jsonl", "enter")
        assert user.find("Editor").text == "user: Is it <|im_end|> far?\nassistant: No 🦊"
        messages[1]["content"] = "Yes 🦊"
        await user.press("ctrl+l")
        await user.paste("user: ")
        assert user.app.screen.reading.tiles.text.startswith("<|im_start|>user")
        await user.paste("Is it <|im_end|> far?\nassistant: Yes 🦊")
        tiles = user.app.screen.reading.tiles
        assert tiles.text == chat.apply_chat_template(messages, tokenize=False)
        trained = [tiles.text[span.start : span.end] for span in tiles.spans if span.start in tiles.trained]
        assert "".join(trained) == "Yes 🦊<|im_end|>"
        mask = chat.apply_chat_template(messages, return_assistant_tokens_mask=True)["assistant_masks"]
        await user.see(f"{len(mask)} tokens {sum(mask)} are trained")

        user.app.action_open(str(tokenizer_file))
        await user.idle()
        await user.press("f4")
        await user.see("has no chat template")


async def test_every_page_has_its_controls_in_reach_after_the_terminal_shrinks(tokenizer_file):
    async with driving(tokenizer_file, size=(200, 60)) as user:
        await user.pilot.resize_terminal(80, 24)
        for name in DESTINATIONS:
            await user.go(name)
            screen = user.app.screen
            await user.until(lambda screen=screen: screen.query_one("KeyBar").region.bottom == 24)
            assert screen.focused is not None and screen.max_scroll_y == 0 and "Help" in user.text, name
            for control in screen.focus_chain:
                if not any(isinstance(ancestor, Form) for ancestor in control.ancestors):  # which scrolls
                    assert control.region.area and screen.region.contains_region(control.region), control


async def test_a_text_box_is_not_offered_keys_that_would_type_into_it(tokenizer_file):
    async with driving(tokenizer_file) as user:
        await user.go("compare")
        await user.see("f5 Add")
        await user.press("escape")
        await user.see("+ Add")
        await user.go("vocabulary")
        await user.see("/ Search")
        await user.press("slash")
        await user.until(lambda: "/ Search" not in user.text)


async def test_a_sentence_typed_on_returning_to_the_preview_is_text_and_not_commands(tokenizer_file):
    async with driving(tokenizer_file) as user:
        await user.press("escape", "1", "3", "ctrl+l", *"mis")
        assert (user.app.destination, user.session.text) == ("preview", "mis")
        await user.press("escape", "f1", "escape")  # a dialog leaves the focus where it was
        assert user.app.focused is user.find("TokenView")


async def test_the_preview_takes_a_typed_path_and_shows_all_of_a_tokens_details(tokenizer_file):
    Path("letter.jsonl").write_text('{"body": "we walk"}')
    async with driving(tokenizer_file) as user:
        await user.press("ctrl+o", "l", "tab")
        await user.fill("#text_field", "body", "enter")
        assert user.session.text == "we walk"
        assert "characters 0–" in " ".join(user.text.replace("│", " ").split())


async def test_another_file_of_conversations_starts_at_its_first(prose):
    build(prose[:5], 400, chat="chatml").save("chat.json")
    lines = (json.dumps({"messages": [{"role": "user", "content": word}]}) for word in ("a", "b", "c"))
    Path("few.jsonl").write_text("\n".join(lines))
    async with driving("chat.json") as user:
        await user.press("ctrl+o")
        await user.fill("#path", "few.jsonl", "enter", "f4", "f4", "f8")
        assert user.session.text == "user: b"
        await user.press("ctrl+o")
        await user.fill("#path", "few.jsonl", "enter")
        assert user.session.text == "user: a"


async def test_no_hint_or_placeholder_is_cut_off_in_the_smallest_window(tokenizer_file):
    async with driving(tokenizer_file) as user:
        for name in ("settings", "corpus", "benchmark", "trial", "extend", "ship"):
            await user.go(name)
            screen = user.app.screen
            if name == "settings":
                await user.fill("#more", True)
            for box in screen.query("Input"):
                assert not box.size.width or len(box.placeholder) <= box.size.width, (name, box.id)
            hints = {id: about(field.control) for id, field in screen.fields.items()} | screen.ABOUT
            for hint in hints.values():
                width, limit = screen.summary.size.width, 3 if name == "settings" else 6
                assert len(textwrap.wrap(hint, width)) <= limit, hint


async def test_a_hint_goes_when_its_control_loses_the_focus():
    async with driving() as user:
        await user.go("benchmark")
        await user.fill("#vocab_size", "1k")
        assert "The vocabulary size of every" in user.text
        await user.press("tab")
        assert "The vocabulary size of every" not in user.text and "Trains on corpus.txt" in user.text


async def test_a_wide_benchmark_shows_its_progress_above_the_results_so_far(tokenizer_file):
    async with driving(tokenizer_file, size=(140, 40)) as user:
        await user.go("benchmark")
        await user.press("r")
        stages, results = user.find("#stages"), user.find("#results")
        stages.display = True  # as while it runs
        await user.until(lambda: stages.region.area)
        assert stages.region.bottom <= results.region.y
