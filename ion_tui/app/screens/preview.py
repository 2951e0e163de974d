"""The user's text or conversation as tokens, on each keystroke and at each vocabulary size."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input, TextArea

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app import conversations as chats
from ion_tui.app.jobs import reported, task
from ion_tui.app.screens.text_page import TextPage
from ion_tui.app.session import Current
from ion_tui.app.widgets.chart import Chart, meter
from ion_tui.app.widgets.editor import Editor
from ion_tui.app.widgets.form import Action, Note, titled
from ion_tui.app.widgets.slider import SizePicker
from ion_tui.app.widgets.token_view import FRAGMENT_END, Tiles, TokenView
from ion_tui.display.highlight import DARK, Span, label, token_style
from ion_tui.display.wording import GLOSSARY, losses, saving

_SECONDS_TO_SETTLE = 1.0
_MARKER_LENGTH = 24  # characters round the cursor in which a special token's name is noticed


class Reading(NamedTuple):
    """All that the screen shows of one text at one size."""

    tiles: Tiles
    size: int
    words: int = 0
    bpe: Tiles | None = None
    bpe_size: int = 0


def _draw_counts(reading: Reading, name: str, width: int) -> Content:
    tiles, size, words, bpe, bpe_size = reading
    count = len(tiles.tokens)
    if tiles.trained is not None:
        remark = f"{sum(token.start in tiles.trained for token in tiles.tokens):,} are trained"
    elif tiles.tally and (tiles.tally.unknown or not tiles.tally.exact):
        remark = losses(tiles.tally)
    else:
        remark = f"{count / words:.2f} per word" if words else ""
    rows = [(name, size, count, "$phrase", remark)]
    if bpe:
        from ion_engine.evaluation.results import same_size

        theirs = len(bpe.tokens)
        verdict = f"ion: {saving(count, theirs)}" if same_size(bpe_size, size) else "not ion's size"
        rows.append(("BPE", bpe_size, theirs, "$word", verdict if theirs else ""))
    longest = max(1, *(row[2] for row in rows))
    digits, sizes = len(f"{longest:,}"), max(len(f"{row[1]:,}") for row in rows)
    return Content("\n").join(
        Content.assemble(
            (f"{name:<4}", "bold"),
            (f"{size:>{sizes},} ", "$muted"),
            meter(tokens / longest, width - digits - sizes - 33, colour),
            (f" {tokens:>{digits},} token{'s' if tokens != 1 else ' '}  ", "bold"),
            (remark, "$muted"),
        )
        for name, size, tokens, colour, remark in rows
    )


class PreviewScreen(TextPage):
    NEEDS_TOKENIZER = True
    BINDINGS: ClassVar = [
        Binding("b,f5", "toggle_bpe", "BPE", tooltip="Show BPE's split, or ion's again"),
        Binding("c,f4", "converse(1)", "Chat", tooltip="Show a conversation, and then the next one"),
        Binding("C,f8", "converse(-1)", "", False, tooltip="Show the previous conversation"),
        Binding("enter", "take", "Use size", tooltip="Make a tokenizer of the size that you are trying"),
    ]

    reading: Reading | None = None
    size_tried = 0
    """Where the slider stands. The session's tokenizer changes only when the user takes this size."""
    _exact: BaseTokenizer | None = None  # the real tokenizer of that size, once the slider has rested
    _bpe: BaseTokenizer | None = None
    _showing_bpe = False

    def body(self) -> ComposeResult:
        yield titled(Editor(), "Text")
        with titled(Vertical(id="tokens"), "Tokens"):
            yield TokenView()
            yield Note(id="details")
        yield Chart(id="counts")
        with titled(Vertical(id="size"), "Vocabulary size"):
            yield SizePicker()
            with Horizontal(id="verdict"):
                yield Note(id="estimate")
                yield Action("Back", "revert")
                yield Action("Use this size", "take", primary=True)

    def sync(self) -> None:
        current = self.current
        if self.is_new(current.tokenizer, current.size):
            self._bpe = None
            self.jobs.cancel("preview")
            self._show(None)
            self.query_one(SizePicker).disabled = not self.session.ours
            self.action_revert()
        if not (current.explorer.prepared or self.jobs.running("prepare")):
            self._prepare()
        super().sync()

    @task
    async def _prepare(self) -> None:
        await self.jobs.run("prepare", self.current.explorer.prepare, lambda _: self.retokenize())
        self.retokenize()

    @task
    async def retokenize(self) -> None:
        current, exact, bpe, size = self.current, self._exact, self._bpe, self.size_tried
        text, ids = self.session.text, self.ids
        # One from a file may hold more than the box shows, such as calls of tools.
        from_file = next((one for one in self.session.conversations[:1] if chats.as_typed(one) == text), None)

        def work(job: Job) -> Reading:
            chat = chats.parsed(text) if from_file is None else from_file
            if chat is not None and current.tokenizer.chat_template:
                tokenizer = exact or current.explorer.estimate(size)
                tiles = chats.chat_tiles(tokenizer, chat, ids)
                tiles.tokenizer = exact
                return Reading(tiles, len(tokenizer))
            if exact:
                tiles, real_size = Tiles.of(exact, text, ids), len(exact)
            else:
                tokens, real_size = current.explorer.split(text, size)
                tiles = Tiles(text, tokens, ids)
            baseline = (Tiles.of(bpe, text, ids), len(bpe)) if bpe else ()
            return Reading(tiles, real_size, len(text.split()), *baseline)

        with reported(self.query_one("#details", Note).complain):
            self._show(await self.jobs.run("preview", work, live=True))

    def _show(self, reading: Reading | None) -> None:
        self.reading = reading
        view, counts, panel = self.query_one(TokenView), self.query_one(Chart), self.query_one("#tokens")
        if reading is None:
            view.show(None)
            counts.show(None)
            return
        tiles, name = reading.tiles, "ion" if self.session.ours else ""
        counts.show(lambda width, _: _draw_counts(reading, name, width))
        panel.border_subtitle = Text(" ").join(
            Text.assemble(
                (
                    f" {kind}{FRAGMENT_END * (kind == 'fallback')} {tiles.classes[kind]:,} ",
                    token_style(kind, dark=self.app.current_theme.dark),
                )
            )
            for kind in DARK
            if kind != "special" or tiles.classes[kind]
        )
        if reading.bpe and self._showing_bpe:
            tiles = reading.bpe
            panel.border_title, panel.border_subtitle = f"BPE's tokens, at {reading.bpe_size:,}", ""
        elif tiles.trained is not None:
            panel.border_title = "As the chat template writes it. A model learns what is underlined"
        else:
            panel.border_title = "Tokens" if tiles.tokenizer else "Tokens (an estimate at this size)"
        view.show(tiles)
        self._follow_editor()
        if not (note := self.query_one("#estimate", Note)).has_class("error"):
            note.say(self._estimate(reading))

    def may_toggle_bpe(self) -> object:
        return self.reading and self.reading.bpe

    def action_toggle_bpe(self) -> None:
        self._showing_bpe = not self._showing_bpe
        self._show(self.reading)

    @task
    async def action_converse(self, step: int) -> None:
        found, source = self.session.conversations, self.session.corpus

        def read(job: Job) -> list[str]:
            if found:
                return [*found[step:], *found[:step]]
            return [*chats.first_conversations(source.open(job.progress) if source else ())] or [
                chats.EXAMPLE
            ]

        if self.current.tokenizer.chat_template:
            await self.offer(read)
        else:
            self.app.tell("This tokenizer has no chat template. Under Build (2), tick “Chat tokenizer”.")

    def _estimate(self, reading: Reading) -> str | Content:
        explorer = self.current.explorer
        if not explorer.resizable:
            return "Only ion's own tokenizers can be resized."
        if not explorer.has_corpus:
            return "A smaller size drops the least useful tokens."
        full = (
            f"; only {reading.size:,} found"
            if reading.tiles.tokenizer and reading.size < self.size_tried
            else ""
        )
        if rate := explorer.tokens_per_word(self.size_tried):
            return Content.assemble(
                (f"≈ {rate:.3f} tokens per word", "bold $phrase"), f" on unseen text{full}"
            )
        if explorer.prepared:
            return f"The corpus is too small to set text aside for an estimate{full}."
        return f"Estimating tokens per word on unseen text…{full}"

    @on(TextArea.SelectionChanged)
    def _follow_editor(self) -> None:
        view, editor = self.query_one(TokenView), self.query_one(Editor)
        if view.tiles.trained is None and editor.has_focus:
            view.point(view.tiles.at_offset(editor.cursor_index - 1))
        else:
            view.point_again()

    @on(TokenView.Pointed)
    def _pointed(self) -> None:
        view = self.query_one(TokenView)
        self.query_one("#details", Note).say(self._describe(view.tiles, view.span) if view.span else "")

    def _describe(self, tiles: Tiles, span: Span) -> str | Content:
        near = tiles.text[max(0, span.start - _MARKER_LENGTH) : span.end + _MARKER_LENGTH]
        for marker in self.current.tokenizer.special_tokens:
            if marker in near and tiles.trained is None:
                return (
                    f"Typed here, {marker} is ordinary text, so that no text can pose as a special token. "
                    "Start a line with “user:” to type a conversation."
                )
        if not span.tokens:
            return "This tokenizer drops the text under the cursor."
        kind = span.tokens[0].token_class
        ids = " ".join(str(token.id) for token in span.tokens)
        attached = f" (##: {GLOSSARY['##']})" * span.tokens[0].token.startswith("##")
        return Content.assemble(
            (" + ".join(label(token.token) for token in span.tokens), f"bold ${kind}"),
            f"{attached}  id {ids} · {kind}: {GLOSSARY[kind]} · characters {span.start:,}–{span.end:,}",
        )

    @on(Input.Changed)
    def _resize(self) -> None:
        if current := self.session.current:
            try:
                size = self.query_one(SizePicker).value
                current.explorer.check(size)
                self._try(size)
            except IonError as error:
                self._try(current.size)  # not whichever digits last made a valid number
                self.query_one("#estimate", Note).complain(error)

    def _try(self, size: int) -> None:
        current, trying = self.current, size != self.current.size
        self.size_tried, self._exact = size, None if trying else current.tokenizer
        self.jobs.cancel("preview size", "take size")
        self.query_one("#estimate").remove_class("error")
        self.query("#verdict Action").set(display=trying)
        title = f"Trying {size:,}: your tokenizer still has {current.tokenizer.vocab_size:,}"
        self.query_one("#size").border_title = title if trying else "Try another vocabulary size"
        self.retokenize()
        self._settle(current, size)

    @task
    async def _settle(self, current: Current, size: int) -> None:
        """Once the slider rests, put the real tokens in place of the estimate, and then BPE beside them."""
        if size != current.size:
            await asyncio.sleep(_SECONDS_TO_SETTLE)
            if size != self.size_tried or current.tokenizer is not self.current.tokenizer:
                return
            self._exact = await self.jobs.run("preview size", partial(current.explorer.exact, size))
            self.retokenize()
        if current.settings and self._exact:
            train = partial(self.session.baselines.trained, "bpe", len(self._exact))
            self._bpe = await self.jobs.run("preview size", train)
            self.retokenize()

    def may_take(self) -> bool:
        return self.session.current is not None and self.size_tried not in (0, self.current.size)

    @on(Input.Submitted)
    @task
    async def action_take(self) -> None:
        current, size = self.current, self.size_tried
        if self.may_take():
            self.query_one("#estimate", Note).say(f"Choosing the best {size:,} tokens…")
            tokenizer = await self.jobs.run("take size", partial(current.explorer.exact, size))
            if current.tokenizer is self.current.tokenizer:
                self.session.take_size(self.current, tokenizer, size)

    def action_revert(self) -> None:
        self.query_one(SizePicker).show(self.current.size, self.current.explorer.largest)
        self._try(self.current.size)
