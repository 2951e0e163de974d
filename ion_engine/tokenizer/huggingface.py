"""The folder that stock `tokenizers`, `transformers` and their JavaScript versions load."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from ion_engine.interface import pretrained
from ion_engine.interface.stopping import end_of_turn, stop_ids
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import UNWATCHED, Job, Notice
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.inputs import Input
from ion_engine.runtime.output import output_folder
from ion_engine.tokenizer.formats.v2.stock import as_word_piece
from ion_engine.tokenizer.plain import PlainTokenizer
from ion_engine.tokenizer.verification import verify

GENERATION_FILE = "generation_config.json"
_RESULT = pretrained.result(pretrained.TOKENIZER_FILE, pretrained.ION_FILE)


@dataclass
class Export:
    """The options are those of `ion_engine.export.export`. Writing returns how many texts were checked."""

    tokenizer: PlainTokenizer
    allow_special: bool = True
    end_of_turn: str | None = None
    word_piece: bool = False
    texts: Iterable[str] = ()
    job: Job = UNWATCHED

    def save(self, directory: StrPath, inputs: Iterable[Input], force: bool) -> int:
        """Write the files into a folder, which may hold a model."""
        tokenizer, folder = self.tokenizer, Path(directory)
        with output_folder(folder, _RESULT, inputs=inputs, force=force) as output:
            checked = self.write(output.draft, pretrained.model_type_in(folder))
            pretrained.renew_template(tokenizer, output.draft, folder)
            if len(stops := stop_ids(tokenizer, self.end_of_turn)) > 1:
                self._set_stops(stops, output.draft, folder)
            return checked

    def _set_stops(self, stops: list[int], draft: Path, folder: Path) -> None:
        """A model's own settings are left as they are."""
        if not (folder / pretrained.MODEL_FILE).exists():
            ids = {"bos_token_id": self.tokenizer.bos_token_id, "pad_token_id": self.tokenizer.pad_token_id}
            pretrained.write_object(draft / GENERATION_FILE, ids | {"eos_token_id": stops})
            return
        name = GENERATION_FILE if (folder / GENERATION_FILE).exists() else pretrained.MODEL_FILE
        own = pretrained.read_object(folder / name).get("eos_token_id")
        if not isinstance(own, list) or any(id not in own for id in stops):
            self.job.emit(
                Notice(
                    f"The model in {folder} does not stop at both the end of a turn and the end of a "
                    f'document: put "eos_token_id": {stops} in its {GENERATION_FILE}.'
                )
            )

    def write(self, draft: Path, model_type: str | None) -> int:
        """tokenizer.json, tokenizer_config.json, and ion.json, which is the tokenizer itself."""
        tokenizer, job = self.tokenizer, self.job
        if tokenizer.chat_template and not self.allow_special:
            self.allow_special = True
            job.emit(
                Notice("The export still reads special tokens in a text, because a chat template needs that.")
            )
        stop = end_of_turn(tokenizer, self.end_of_turn) or tokenizer.eos_token
        document = self._as_word_piece() if self.word_piece else tokenizer.codec.as_stock()
        exported = orjson.dumps(document, option=orjson.OPT_INDENT_2)
        job.check()
        checked = self._verify(exported)
        (draft / pretrained.TOKENIZER_FILE).write_bytes(exported)
        tokenizer.save(draft / pretrained.ION_FILE)
        pretrained.write_config(draft, self._config(exported, stop), model_type)
        if stop != tokenizer.eos_token:
            job.emit(Notice(f"The export's eos_token is {stop}, so that generation stops where a turn ends."))
        return checked

    def _as_word_piece(self) -> dict[str, Any]:
        this, instead = Setting("to", "tokenizers"), (": use ", Setting("to", "transformers"), ".")
        if not self.tokenizer.vocabulary.is_longest_match:
            raise IonError(
                this, " needs a tokenizer that was built with ", Setting("match", "bytes"), *instead
            )
        if not self.allow_special:
            raise IonError(this, " always reads a special token in a text as that token", *instead)
        return as_word_piece(self.tokenizer.vocabulary)

    def _config(self, exported: bytes, stop: str | None) -> dict[str, Any]:
        tokenizer, vocabulary = self.tokenizer, self.tokenizer.vocabulary
        config = pretrained.config_of(tokenizer) | {"split_special_tokens": not self.allow_special}
        roles, specials = tokenizer.special_tokens_map, vocabulary.specials
        if tokenizer.chat_template:
            config["sanitize_control_tokens"] = True  # in recent versions, a message then stays text
        if stop:  # trainers give a model the tokenizer's `eos_token` to stop at
            config["eos_token"] = roles["eos_token"] = stop
        return config | {
            "additional_special_tokens": [name for name in specials if name not in roles.values()],
            # With this entry, `transformers` ignores the special_tokens_map.json of an earlier tokenizer.
            "added_tokens_decoder": {str(id): pretrained.added_token(name) for name, id in specials.items()},
            # When `transformers` saves the tokenizer elsewhere, it copies this entry but not ion.json.
            "ion": pretrained.stamp(exported)
            | {"rules": asdict(vocabulary.rules), "take_needed": vocabulary.take_needed},
        }

    def _verify(self, exported: bytes) -> int:
        import tokenizers

        try:
            stock = tokenizers.Tokenizer.from_buffer(exported)
        except Exception as error:  # the library has no narrower class
            raise IonError(f"Nothing was exported: `tokenizers` cannot load the result: {error}.") from error
        stock.encode_special_tokens = not self.allow_special  # as tokenizer_config.json asks
        if stock.get_vocab_size() != len(self.tokenizer) or any(
            stock.token_to_id(name) != id for name, id in self.tokenizer.special_tokens.items()
        ):
            raise IonError("Nothing was exported: `tokenizers` would number the tokens differently.")
        return verify(
            "`tokenizers`",
            self.tokenizer,
            lambda text: stock.encode_batch_fast([text])[0].ids,
            partial(stock.decode, skip_special_tokens=False),
            self.texts,
            self.job,
            allow_special=self.allow_special,
        )
