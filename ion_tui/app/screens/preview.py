"""The user's text or conversation as tokens, on each keystroke and at each vocabulary size."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, NamedTuple

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Input, TextArea

from ion_engine.interface.base import BaseTokenizer
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.events import Job
from ion_tui.app import conversations as chats
from ion_tui.app.screens.text_page import TextPage
from ion_tui.app.session import Current
from ion_tui.app.widgets.chart import Chart, meter
from ion_tui.app.widgets.editor import Editor
from ion_tui.app.widgets.form import Action, Note, titled
from ion_tui.app.widgets.slider import SizePicker
from ion_tui.app.widgets.token_view import FRAGMENT_END, Tiles, TokenBrowser
from ion_tui.display.highlight import DARK, label, token_style
from ion_tui.display.wording import GLOSSARY, losses, saving

if TYPE_CHECKING:
    from ion_engine.corpus import Conversation
    from ion_engine.evaluation.splits import Tally

_SECONDS_TO_SETTLE = 1.0
_MARKER_LENGTH = 24  # characters round the cursor in which a special token's name is noticed


class Reading(NamedTuple):
    """All that the screen shows of one text at one size."""

    tiles: Tiles
    size: int
    exact: BaseTokenizer | None  # the tokenizer, unless this is an estimate
    words: int
    tally: Tally | None
    bpe: tuple[int, Tiles] | None  # its size and its split


def _draw_counts(reading: Reading, name: str, width: int) -> Content:
    count = len(reading.tiles.tokens)
    per_word = f"{count / reading.words:.2f} per word" if reading.words else ""
    if reading.tiles.trained is not None:
        per_word = (
            f"{sum(token.start in reading.tiles.trained for token in reading.tiles.tokens):,} are trained"
        )
    if reading.tally and (reading.tally.unknown or not reading.tally.exact):
        per_word = losses(reading.tally)
    rows = [(name, reading.size, count, "$phrase", per_word)]
    if reading.bpe is not None:
        from ion_engine.evaluation.results import same_size

        size, theirs = reading.bpe[0], len(reading.bpe[1].tokens)
        verdict = f"ion: {saving(count, theirs)}" if same_size(size, reading.size) else "not ion's size"
        rows.append(("BPE", size, theirs, "$word", verdict if theirs else ""))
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
    NAME = "preview"
    NEEDS_TOKENIZER = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b,f5", "toggle_bpe", "BPE", tooltip="Show BPE's split, or ion's again"),
        Binding("c,f4", "converse(1)", "Chat", tooltip="Show a conversation, and then the next one"),
        Binding("C,f8", "converse(-1)", "", False, tooltip="Show the previous conversation"),
        Binding("enter", "take", "Use size", tooltip="Make a tokenizer of the size that you are trying"),
    ]

    reading: Reading | None = None
    size_tried = 0
    """Where the slider stands. The session's tokenizer changes only when the user takes this size."""
    _current: tuple[object, int] | None = None
    _selected: tuple[int, BaseTokenizer] | None = None  # the real tokenizer of a size that is being tried
    _asked: object = None
    _bpe: BaseTokenizer | None = None
    _bpe_asked: object = None
    _showing_bpe = False
    _settling: Timer | None = None

    def body(self) -> ComposeResult:
        yield titled(Editor(), "Text")
        with titled(Vertical(id="tokens"), "Tokens"):
            yield TokenBrowser()
            yield Note(id="details")
        yield Chart(id="counts")
        with titled(Vertical(id="size"), "Vocabulary size"):
            yield SizePicker()
            with Horizontal(id="verdict"):
                yield Note(id="estimate")
                yield Action("Back", "revert")
                yield Action("Use this size", "take", primary=True)

    @property
    def _is_up_to_date(self) -> bool:
        """Whether the page shows the session's tokenizer, which may have changed since the last `sync`."""
        current = self.session.current
        return current is not None and self._current == (current.tokenizer, current.size)

    def sync(self) -> None:
        current, picker = self.current, self.query_one(SizePicker)
        if not self._is_up_to_date:
            self._current = current.tokenizer, current.size
            self._selected = self._bpe = self._bpe_asked = self._asked = None
            self.app.jobs.cancel("preview", "preview bpe", "preview size")
            self._show(None)
            picker.disabled = not current.explorer.resizable
            self.action_revert()
        super().sync()
        self._show(self.reading)

    def _train_bpe(self, current: Current, size: int) -> None:
        baselines = self.session.baselines
        if current.settings is None or self._bpe_asked == (baselines, size):
            return
        self._bpe_asked = baselines, size

        def trained(bpe: BaseTokenizer) -> None:
            self._bpe = bpe
            self.retokenize()

        self.app.jobs.start("preview bpe", lambda job: baselines.trained("bpe", size, job), trained)

    def retokenize(self) -> None:
        if not self._is_up_to_date:
            return
        current, bpe, ids, text, size = self.current, self._bpe, self.ids, self.session.text, self.size_tried
        exact = self._exact(current)
        if exact is not None:
            self._train_bpe(current, exact.vocab_size)
        rough = None if exact else current.explorer.tokens_per_word(size) is None  # a larger build may come
        if self._asked == (asked := (exact, size, text, ids, bpe, rough)):
            return
        self._asked = asked
        # One from a file may hold more than the box shows, such as calls of tools.
        from_file = next((one for one in self.session.conversations[:1] if chats.as_typed(one) == text), None)

        def work(job: Job) -> Reading:
            from ion_engine.evaluation.splits import tally

            chat = chats.parsed(text) if from_file is None else from_file
            if chat is not None and current.tokenizer.chat_template:
                tokenizer = exact or current.explorer.estimate(size)
                tiles = chats.chat_tiles(tokenizer, chat, ids=ids)
                return Reading(tiles, tokenizer.vocab_size, exact, 0, None, None)
            if exact:
                tokens, real_size = exact.tokens(text), exact.vocab_size
                counted = tally(exact, text, [token.id for token in tokens])
            else:
                tokens, real_size = current.explorer.split(text, size)
                counted = None
            tiles = Tiles(text, tokens, ids=ids)
            baseline = None if bpe is None else (bpe.vocab_size, Tiles(text, bpe.tokens(text), ids=ids))
            return Reading(tiles, real_size, exact, len(text.split()), counted, baseline)

        self.app.jobs.start(
            "preview", work, self._show, failed=self.query_one("#details", Note).complain, live=True
        )

    def _show(self, reading: Reading | None) -> None:
        self.reading = reading
        self.refresh_bindings()
        bpe = reading.bpe if reading and self._showing_bpe else None
        tiles = bpe[1] if bpe else reading.tiles if reading else None
        view, counts = self.query_one(TokenBrowser), self.query_one("#counts", Chart)
        if tiles is not view.tiles:
            view.show(tiles)
            self._follow_editor()
        if reading is None:
            counts.show(None)
            return
        current = self.current
        name = "ion" if current.explorer.resizable else ""
        counts.show(lambda width, _: _draw_counts(reading, name, width))
        dark, classes = self.app.current_theme.dark, reading.tiles.classes
        legend = [
            Content.from_rich_text(
                Text(
                    f" {kind}{FRAGMENT_END * (kind == 'fallback')} {classes[kind]:,} ",
                    token_style(kind, dark=dark),
                )
            )
            for kind in DARK
            if kind != "special" or classes[kind]
        ]
        panel = self.query_one("#tokens")
        panel.border_title = "Tokens" if reading.exact else "Tokens (an estimate at this size)"
        if reading.tiles.trained is not None:
            panel.border_title = "As the chat template writes it. A model learns what is underlined"
        panel.border_subtitle = Content(" ").join(legend)
        if bpe:
            panel.border_title, panel.border_subtitle = f"BPE's tokens, at {bpe[0]:,}", ""
        if not (note := self.query_one("#estimate", Note)).has_class("error"):
            note.say(self._estimate(reading, current))

    def action_toggle_bpe(self) -> None:
        self._showing_bpe = not self._showing_bpe
        self._show(self.reading)

    def action_converse(self, step: int) -> None:
        session, editor = self.session, self.query_one(Editor)
        source = None if session.lacks_corpus else session.corpus

        def show(found: list[Conversation]) -> None:
            session.conversations = found
            editor.offer(chats.as_typed(found[0]) if found else chats.EXAMPLE)

        if not self.current.tokenizer.chat_template:
            self.app.tell("This tokenizer has no chat template. Under Build (2), tick “Chat tokenizer”.")
        elif found := session.conversations:
            show(found[step:] + found[:step])
        else:
            self.app.jobs.start(
                "read text",
                lambda job: chats.first_conversations(source.open(job.progress) if source else ()),
                show,
            )

    def _estimate(self, reading: Reading, current: Current) -> str | Content:
        if not current.explorer.resizable:
            return "Only ion's own tokenizers can be resized."
        if not current.explorer.has_corpus:
            return "A smaller size drops the least useful tokens."
        full = f"; only {reading.size:,} found" if reading.exact and reading.size < self.size_tried else ""
        if (rate := current.explorer.tokens_per_word(self.size_tried)) is not None:
            figure = f"≈ {rate:.3f} tokens per word"
            return Content.assemble((figure, "bold $phrase"), f" on unseen text{full}")
        if current.explorer.prepared:
            return f"The corpus is too small to set text aside for an estimate{full}."
        return f"Estimating tokens per word on unseen text…{full}"

    @on(TextArea.SelectionChanged)
    def _follow_editor(self) -> None:
        view, editor = self.query_one(TokenBrowser), self.query_one(Editor)
        if view.tiles is not None and view.tiles.trained is None and editor.has_focus:
            view.point(view.tiles.at_offset(editor.cursor_index - 1))
        else:
            view.point(view.cursor or 0, reveal=False)

    @on(TokenBrowser.Pointed)
    def _describe(self) -> None:
        view, details = self.query_one(TokenBrowser), self.query_one("#details", Note)
        reading, token = self.reading, view.token
        tokenizer = reading and (reading.exact if view.tiles is reading.tiles else self._bpe)
        self.select(tokenizer or None, token.id if token else None)
        if view.tiles is None or view.cursor is None:
            details.say("")
            return
        span, current = view.tiles.spans[view.cursor], self.session.current
        near = view.tiles.text[max(0, span.start - _MARKER_LENGTH) : span.end + _MARKER_LENGTH]
        specials = current.tokenizer.special_tokens if current and view.tiles.trained is None else ()
        if marker := next((one for one in specials if one in near), None):
            details.say(
                f"Typed here, {marker} is ordinary text, so that no text can pose as a special token. "
                "Start a line with “user:” to type a conversation."
            )
            return
        if not span.tokens:
            details.say("This tokenizer drops the text under the cursor.")
            return
        kind = span.tokens[0].token_class
        ids = " ".join(str(token.id) for token in span.tokens)
        attached = f" (##: {GLOSSARY['##']})" * span.tokens[0].token.startswith("##")
        details.say(
            Content.assemble(
                (" + ".join(label(token.token) for token in span.tokens), f"bold ${kind}"),
                f"{attached}  id {ids} · {kind}: {GLOSSARY[kind]} · characters {span.start:,}–{span.end:,}",
            )
        )

    def _exact(self, current: Current) -> BaseTokenizer | None:
        if self.size_tried == current.size:
            return current.tokenizer
        return self._selected[1] if self._selected and self._selected[0] == self.size_tried else None

    @on(SizePicker.Changed)
    def _resize(self) -> None:
        current, note = self.session.current, self.query_one("#estimate", Note)
        if current is None:
            return
        try:
            size = self.query_one(SizePicker).value
            current.explorer.check(size)
        except IonError as error:
            self._try(current.size)  # not whichever digits last made a valid number
            note.complain(error)
        else:
            self._try(size)

    def _try(self, size: int) -> None:
        current = self.current
        self.size_tried = size
        self.app.jobs.cancel("preview size")
        if self._settling is not None:
            self._settling.stop()
        self.query_one("#estimate").remove_class("error")
        trying = size != current.size
        for button in self.query("#verdict Action"):
            button.display = trying
        title = f"Trying {size:,}: your tokenizer still has {current.tokenizer.vocab_size:,}"
        self.query_one("#size").border_title = title if trying else "Try another vocabulary size"
        self.refresh_bindings()
        self.retokenize()
        if trying:
            self._settling = self.set_timer(_SECONDS_TO_SETTLE, self._select)

    def _select(self, take: bool = False) -> None:
        """Choose the real tokens for the size that is being tried, in place of the estimate."""
        current, size = self.current, self.size_tried

        def done(tokenizer: BaseTokenizer) -> None:
            self._selected = size, tokenizer
            if take and self._is_up_to_date:
                self.session.take_size(tokenizer, size)
            self.retokenize()

        if self._is_up_to_date:
            self.app.jobs.start("preview size", lambda job: current.explorer.exact(size, job), done)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        current = self.session.current
        if action == "toggle_bpe":
            return bool(self.reading and self.reading.bpe)
        if action == "take":
            return current is not None and self.size_tried not in (0, current.size)
        return super().check_action(action, parameters)

    @on(Input.Submitted)
    def action_take(self) -> None:
        if self._settling is not None and self.check_action("take", ()):
            self._settling.stop()
            self.query_one("#estimate", Note).say(f"Choosing the best {self.size_tried:,} tokens…")
            self._select(take=True)

    def action_revert(self) -> None:
        if current := self.session.current:
            self.query_one(SizePicker).show(current.size, current.explorer.largest)
            self._try(current.size)
