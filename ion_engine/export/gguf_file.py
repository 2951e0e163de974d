"""A GGUF file for llama.cpp, whose tokenizer model `rwkv` is plain longest match over bytes."""

import codecs
import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, cast

from ion_engine.corpus import Corpus
from ion_engine.export.added import Added, with_added
from ion_engine.interface import pretrained
from ion_engine.interface.stopping import end_of_turn, stop_ids
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import Job, Notice
from ion_engine.runtime.files import StrPath, atomic_path, check_output
from ion_engine.runtime.inputs import Input
from ion_engine.runtime.text import batched, beginning, to_text
from ion_engine.tokenizer.formats.v2.rule import Rules
from ion_engine.tokenizer.formats.vocabulary import Vocabulary
from ion_engine.tokenizer.plain import PlainTokenizer
from ion_engine.tokenizer.tokenizer import Tokenizer
from ion_engine.tokenizer.verification import verify

if TYPE_CHECKING:
    import gguf

_MEASURED_CHARACTERS = 500_000
_HEADER_BYTES = 128  # enough for the first two keys: the architecture and the tokenizer model


def write(
    tokenizer: Tokenizer,
    added: list[Added],
    path: StrPath,
    model_folder: StrPath | None,
    texts: Iterable[str],
    inputs: list[Input],
    job: Job,
    *,
    turn_end: str | None,
    inexact: bool,
    force: bool,
) -> int:
    import gguf

    from ion_engine.export.llama import Llama

    model = None if model_folder is None else Llama(model_folder, tokenizer)
    check_output(path, [*inputs, *(model.files if model else [])])
    if not force:
        _check_replaceable(path, has_model=model is not None)
    if not (inexact or tokenizer.vocabulary.is_longest_match):
        raise IonError(
            "llama.cpp would split text otherwise than this tokenizer, as it lets a phrase end inside a "
            "word. Build with ",
            Setting("match", "bytes"),
            " before you train, or use ",
            Setting("inexact", True),
            " if you will send it ids and not text.",
        )
    added = sorted({*added, *(model.added if model else ())})
    tokenizer = with_added(tokenizer, added)
    if model:
        model.check_size(tokenizer)
        pretrained.configure(tokenizer, model.tokenizer_config)  # a trainer may have set another template
    _check_specials(tokenizer)
    turn_end = end_of_turn(tokenizer, turn_end) or tokenizer.eos_token
    tokens, kinds = _listed(tokenizer, model.vocab_size if model else len(tokenizer))
    checked = _verify(tokenizer, as_llama_cpp_reads(tokens, kinds), texts, job)
    for token in added:  # unlike a control token, a user's own is shown in what the model writes
        kinds[token.id] = gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
    with atomic_path(path) as draft, closing(gguf.GGUFWriter(draft, "llama")) as writer:
        _add_vocabulary(writer, tokenizer, tokens, kinds, turn_end)
        if model:
            model.describe(writer)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in job.checked(model.tensors() if model else ()):
            writer.write_tensor_data(tensor)
    return checked


def _check_replaceable(path: StrPath, has_model: bool) -> None:
    """Only an earlier export may go, and one with weights only for another with weights."""
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        start = file.read(_HEADER_BYTES)
    if start and not (start.startswith(b"GGUF") and b"llama" in start and b"rwkv" in start):
        cause = f"ion did not write {path}"
    elif any(start[8:16]) and not has_model:  # the number of tensors
        cause = f"{path} holds a model, and this export has none"
    else:
        return
    raise IonError(f"{cause}: name another file, or use ", Setting("force", True), " to replace it.")


def _check_specials(tokenizer: Tokenizer) -> None:
    pieces = set(tokenizer.vocabulary.pieces)
    for name in tokenizer.special_tokens:
        if name.encode() in pieces:
            raise IonError(
                f"llama.cpp cannot tell the special token {name!r:.80} from ordinary text: "
                "give it a name such as <|name|>."
            )


def _escaped(piece: bytes) -> str:
    r"""llama.cpp stops at any token written `</s>` or `[EOS]`, so an ordinary one has its brackets escaped.

    >>> print(_escaped("é</s>\n".encode()))
    \xc3\xa9\x3c/s>\n
    """
    return repr(piece)[2:-1].replace("<", r"\x3c").replace("[", r"\x5b")


def _listed(tokenizer: Tokenizer, size: int) -> tuple[list[str], list[int]]:
    """The tokens and their kinds. A model's spare rows get names with the byte 0xFF, which no text has."""
    from gguf import TokenType

    names, pieces = tokenizer.vocabulary.names, tokenizer.vocabulary.pieces
    tokens = [_escaped(piece) or names[id].replace("\\", r"\\") for id, piece in enumerate(pieces)]
    kinds = [TokenType.NORMAL if piece else TokenType.CONTROL for piece in pieces]
    spare = range(len(pieces), size)
    return tokens + [rf"\xff{id}" for id in spare], [*kinds, *[TokenType.UNUSED] * len(spare)]


def _add_vocabulary(
    writer: "gguf.GGUFWriter", tokenizer: Tokenizer, tokens: list[str], kinds: list[int], turn_end: str | None
) -> None:
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    turn = tokenizer.token_to_id(turn_end) if turn_end else None
    tool_call = next(
        (id for id in stop_ids(tokenizer, turn_end) if id not in (turn, tokenizer.document_end_id)), None
    )
    for add, id in (
        (writer.add_bos_token_id, tokenizer.bos_token_id),
        (writer.add_eos_token_id, tokenizer.document_end_id),
        (writer.add_unk_token_id, tokenizer.unk_token_id),
        (writer.add_pad_token_id, tokenizer.pad_token_id),
        (writer.add_eot_token_id, turn),
        (writer.add_eom_token_id, tool_call),
    ):
        if id is not None:
            add(id)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)


def as_llama_cpp_reads(tokens: list[str], kinds: list[int]) -> Vocabulary:
    """A vocabulary that matches these tokens as llama.cpp does, given `allow_special=True`."""
    from gguf import TokenType

    names, pieces = [], []
    for token, kind in zip(tokens, kinds, strict=True):
        spelled = codecs.decode(token.encode(), "unicode_escape").encode("latin-1")
        names.append(to_text(spelled) if kind == TokenType.CONTROL else token)
        pieces.append(b"" if kind == TokenType.CONTROL else spelled)
    classes = ["word" if piece else "special" for piece in pieces]
    return Vocabulary(names, pieces, cast(list, classes), Rules(match="bytes"))


def _verify(tokenizer: Tokenizer, read: Vocabulary, texts: Iterable[str], job: Job) -> int:
    """The file must be exact for the vocabulary under plain longest match."""
    unbounded = Tokenizer(replace(tokenizer.vocabulary, rules=read.rules))
    rest = iter(texts)  # which may be a stream
    first = next(batched(rest, _MEASURED_CHARACTERS), [])
    written = (Tokenizer if first else PlainTokenizer)(read)
    encode = partial(written.encode, allow_special=True)
    checked = verify(
        "llama.cpp's rule", unbounded, encode, written.decode, chain(first, rest), job, allow_special=True
    )
    if not tokenizer.vocabulary.is_longest_match:
        measured = beginning(first or Corpus("sample"), _MEASURED_CHARACTERS)
        job.emit(
            Notice(
                f"Send llama.cpp ids, not text: it would give other ids for "
                f"{_differing_share(tokenizer.vocabulary, read, measured):.1%} of the tokens of "
                f"{'your text' if first else 'the English sample'}."
            )
        )
    return checked


def _differing_share(own: Vocabulary, other: Vocabulary, texts: list[str]) -> float:
    """The share of the tokens of `own` that `other` does not give at the same place."""
    both = PlainTokenizer(own), PlainTokenizer(other)
    differing = total = 0
    for text in texts:
        ours, theirs = (set(zip(*each._located(text), strict=True)) for each in both)
        differing += len(ours - theirs)
        total += len(ours)
    return differing / max(total, 1)
