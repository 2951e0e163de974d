"""From shards back to text."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np

from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.inputs import SHARD_NAME
from ion_engine.runtime.output import UNFINISHED, is_unfinished
from ion_engine.shards.decoding import decode_runs
from ion_engine.shards.layouts import DTYPES, ENDS_DTYPE
from ion_engine.shards.manifest import MANIFEST, Manifest, Shard, fingerprint
from ion_engine.tokenizer.formats.names import RESERVED, is_reserved
from ion_engine.tokenizer.tokenizer import Tokenizer

_READ_IDS = 2**18
_MAX_EARLIER = 600  # each is written out and hashed, which takes some milliseconds


def is_shards(path: StrPath) -> bool:
    name = Path(path).name
    return (
        os.path.isdir(path) or name.endswith(".bin") or name == MANIFEST or bool(SHARD_NAME.fullmatch(name))
    )


def shard_files(path: StrPath) -> list[str]:
    """The manifest and all its files, given their folder or one of them."""
    directory = _folder_of(Path(path))
    return [str(directory / name) for name in (MANIFEST, *Manifest.load(directory).files)]


def decode_shards(tokenizer: BaseTokenizer, path: StrPath) -> Iterator[Iterator[str]]:
    """For each document in a folder of shards, or in one shard, its text in one or more pieces."""
    path = Path(path)
    if not os.path.exists(path):
        raise IonError(f"There is no file or directory {path}.")
    directory = _folder_of(path)
    if is_unfinished(directory):
        raise IonError(
            f"The run that writes {directory} has not finished. Run it again to resume it, "
            f"or delete {directory / UNFINISHED} to give it up."
        )
    manifest = Manifest.load(directory)
    earlier = chain([tokenizer], islice(_earlier(tokenizer, manifest.vocab_size), _MAX_EARLIER))
    writer = next((each for each in earlier if fingerprint(each) == manifest.tokenizer_sha256), None)
    if writer is None:
        raise IonError(
            f"The shards in {directory} were written with another tokenizer: name that one with ",
            Setting("tokenizer"),
            ".",
        )
    shards = [shard for shard in manifest.shards if path.is_dir() or path.name in (MANIFEST, *shard.files)]
    if not shards:
        raise IonError(f"{directory / MANIFEST} does not list {path.name}.")
    width = DTYPES[manifest.dtype].itemsize
    for shard in shards:
        if not _is_whole(directory / shard.file, manifest.header(shard), shard.tokens * width):
            raise IonError(
                f"{directory / shard.file} is missing or damaged: it should hold {shard.tokens:,} ids."
            )
    documents = groupby(_runs(directory, manifest, shards), itemgetter(0))
    return (decode_runs(writer, map(itemgetter(1), runs)) for _, runs in documents)


def _earlier(tokenizer: BaseTokenizer, size: int) -> Iterator[Tokenizer]:
    """What `tokenizer` may have been at `size` tokens, before `iterate` added more and `name` named some.

    The last special tokens were reserved once, and the first few of those may have had names already.
    """
    if not isinstance(tokenizer, Tokenizer) or not tokenizer.vocabulary.fixed <= size <= len(tokenizer):
        return
    then = tokenizer.vocabulary.prefix(size)
    ids = [id for name, id in then.specials.items() if name not in DEFAULT_SPECIALS]
    # A reserved token that is still free gives the place of the first. If none is, it may be any.
    starts = [at for at in range(len(ids)) if then.names[ids[-1]] == RESERVED.format(len(ids) - 1 - at)]
    for named in range(sum(not is_reserved(then.names[id]) for id in ids) + 1):
        for start in starts or range(max(len(ids) - named + 1, 1)):
            names = list(then.names)
            for number, id in enumerate(ids[start + named :], named):
                names[id] = RESERVED.format(number)
            for take_needed in (False, True):
                yield Tokenizer(replace(then, names=names, take_needed=take_needed))


def _folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _is_whole(path: Path, header: bytes, id_bytes: int) -> bool:
    if not path.is_file() or path.stat().st_size != len(header) + id_bytes:
        return False
    with path.open("rb") as file:
        return file.read(len(header)) == header


def _runs(directory: Path, manifest: Manifest, shards: list[Shard]) -> Iterator[tuple[int, list[int]]]:
    """Runs of ids without their document marks, each with the number of its document."""
    marks = manifest.marks
    document, is_start = 0, True
    for shard in shards:
        for ids, ends in _blocks(directory, manifest, shard):
            for index, (start, end) in enumerate(pairwise([0, *ends.tolist(), len(ids)])):
                is_end = index < len(ends)
                if start < end:
                    has_start_mark = is_start and int(ids[start]) == marks.start
                    has_end_mark = is_end and marks.end is not None
                    yield document, ids[start + has_start_mark : end - has_end_mark].tolist()
                    is_start = False
                if is_end:
                    document, is_start = document + 1, True


def _blocks(directory: Path, manifest: Manifest, shard: Shard) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ids, and the places among them where documents end. The marks show that, unless there is an `ends`."""
    marks = manifest.marks
    listed = _listed_ends(directory / shard.ends, shard.tokens) if shard.ends else None
    with open(directory / shard.file, "rb") as file:
        file.seek(len(manifest.header(shard)))
        for start in range(0, shard.tokens, _READ_IDS):
            ids = np.fromfile(file, DTYPES[manifest.dtype], _READ_IDS)
            if listed is not None:
                ends = listed[slice(*np.searchsorted(listed, [start, start + len(ids)], "right"))] - start
                if marks.end is not None and (ids[ends - 1] != marks.end).any():
                    raise IonError(f"{directory / str(shard.ends)} is damaged: it does not fit {shard.file}.")
            elif marks.end is None:
                ends = np.flatnonzero(ids == marks.start)
            else:
                ends = np.flatnonzero(ids == marks.end) + 1
            yield ids, ends


def _listed_ends(path: Path, tokens: int) -> np.ndarray:
    if path.is_file() and path.stat().st_size % ENDS_DTYPE.itemsize == 0:
        ends = np.fromfile(path, ENDS_DTYPE)
        if ((ends > 0) & (ends <= tokens)).all() and (np.diff(ends) > 0).all():
            return ends
    raise IonError(f"{path} is missing or damaged: it should say where each document ends.")
