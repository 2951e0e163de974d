"""The folder that stock `tokenizers`, `transformers` and their JavaScript versions load."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ion_engine.export.stopping import end_of_turn, stop_ids
from ion_engine.export.verification import is_longest_match, verify
from ion_engine.interface import pretrained
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import UNWATCHED, Job, Notice
from ion_engine.tokenizer.formats.v2.stock import as_word_piece
from ion_engine.tokenizer.tokenizer import Tokenizer

GENERATION_FILE = "generation_config.json"


class Options(NamedTuple):
    allow_special: bool = True
    word_piece: bool = False
    end_of_turn: str | None = None


RESULT = pretrained.result(pretrained.TOKENIZER_FILE, pretrained.ION_FILE)


def write(
    tokenizer: Tokenizer,
    draft: Path,
    folder: Path,
    options: Options,
    texts: Iterable[str],
    job: Job,
) -> int:
    """Fill the draft of an export to `folder`, which may hold a model."""
    checked = write_files(tokenizer, draft, pretrained.model_type_in(folder), options, texts, job)
    pretrained.renew_template(tokenizer, draft, folder)
    if len(stops := stop_ids(tokenizer, options.end_of_turn)) > 1:
        if not (folder / pretrained.MODEL_FILE).exists():
            ids = {"bos_token_id": tokenizer.bos_token_id, "pad_token_id": tokenizer.pad_token_id}
            pretrained.write_object(draft / GENERATION_FILE, ids | {"eos_token_id": stops})
        elif any(id not in _stops_of_model(folder) for id in stops):
            job.emit(
                Notice(
                    f"The model in {folder} does not stop at both the end of a turn and the end of a "
                    f'document: put "eos_token_id": {stops} in its {GENERATION_FILE}.'
                )
            )
    return checked


def _stops_of_model(folder: Path) -> list[Any]:
    name = GENERATION_FILE if (folder / GENERATION_FILE).exists() else pretrained.MODEL_FILE
    stops = pretrained.read_object(folder / name).get("eos_token_id")
    return stops if isinstance(stops, list) else [stops]


def write_files(
    tokenizer: Tokenizer,
    draft: Path,
    model_type: str | None = None,
    options: Options = Options(),  # noqa: B008  it is immutable
    texts: Iterable[str] = (),
    job: Job = UNWATCHED,
) -> int:
    """tokenizer.json, tokenizer_config.json, and ion.json, which is `tokenizer` itself."""
    allow_special = options.allow_special
    if tokenizer.chat_template and not allow_special:
        allow_special = True
        job.emit(
            Notice("The export still reads special tokens in a text, because a chat template needs that.")
        )
    stop = end_of_turn(tokenizer, options.end_of_turn) or tokenizer.eos_token
    document = _word_piece(tokenizer, allow_special) if options.word_piece else tokenizer.codec.as_stock()
    exported = orjson.dumps(document, option=orjson.OPT_INDENT_2)
    job.check()
    checked = _verify(tokenizer, exported, allow_special, texts, job)
    config = _config(tokenizer, exported, allow_special, stop)
    (draft / pretrained.TOKENIZER_FILE).write_bytes(exported)
    tokenizer.save(draft / pretrained.ION_FILE)
    pretrained.write_config(draft, config, model_type)
    if stop != tokenizer.eos_token:
        job.emit(Notice(f"The export's eos_token is {stop}, so that generation stops where a turn ends."))
    return checked


def _word_piece(tokenizer: Tokenizer, allow_special: bool) -> dict[str, Any]:
    this, instead = Setting("to", "tokenizers"), (": use ", Setting("to", "transformers"), ".")
    if not is_longest_match(tokenizer):
        raise IonError(this, " needs a tokenizer that was built with ", Setting("match", "bytes"), *instead)
    if not allow_special:
        raise IonError(this, " always reads a special token in a text as that token", *instead)
    return as_word_piece(tokenizer.vocabulary)


def _config(tokenizer: Tokenizer, exported: bytes, allow_special: bool, stop: str | None) -> dict[str, Any]:
    config = pretrained.config_of(tokenizer) | {"split_special_tokens": not allow_special}
    roles = tokenizer.special_tokens_map
    if tokenizer.chat_template:
        config["sanitize_control_tokens"] = True  # in recent versions, what a message says then stays text
    if stop:  # trainers give a model the tokenizer's `eos_token` to stop at
        config["eos_token"] = roles["eos_token"] = stop
    specials = tokenizer.special_tokens
    return config | {
        "additional_special_tokens": [name for name in specials if name not in roles.values()],
        # With this entry, `transformers` ignores the special_tokens_map.json of an earlier tokenizer.
        "added_tokens_decoder": {str(id): pretrained.added_token(name) for name, id in specials.items()},
        # When `transformers` saves the tokenizer elsewhere, it copies this entry but not ion.json.
        "ion": pretrained.stamp(exported)
        | {"rules": asdict(tokenizer.vocabulary.rules), "take_needed": tokenizer.vocabulary.take_needed},
    }


def _verify(
    tokenizer: Tokenizer, exported: bytes, allow_special: bool, texts: Iterable[str], job: Job
) -> int:
    import tokenizers

    try:
        stock = tokenizers.Tokenizer.from_buffer(exported)
    except Exception as error:  # the library has no narrower class
        raise IonError(f"Nothing was exported: `tokenizers` cannot load the result: {error}.") from error
    stock.encode_special_tokens = not allow_special  # as tokenizer_config.json asks
    if stock.get_vocab_size() != tokenizer.vocab_size or any(
        stock.token_to_id(name) != id for name, id in tokenizer.special_tokens.items()
    ):
        raise IonError("Nothing was exported: `tokenizers` would number the tokens differently.")
    return verify(
        "`tokenizers`",
        tokenizer,
        lambda text: stock.encode_batch_fast([text])[0].ids,
        lambda ids: stock.decode_batch([ids], skip_special_tokens=False)[0],
        texts,
        job,
        allow_special=allow_special,
    )
