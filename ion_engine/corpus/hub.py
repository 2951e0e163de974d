"""Finding a Hugging Face data set's rows: on the Hub, in the cache, or in a `save_to_disk` folder.

Nothing here changes a setting of `datasets` or `huggingface_hub`, which the caller's other code shares.
"""

import glob
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ion_engine.corpus import parts
from ion_engine.corpus.hub_failures import explained, with_retries
from ion_engine.corpus.hub_parts import DataFile, Rows, Shard, Slice
from ion_engine.corpus.names import HubName, choose_error, some_of
from ion_engine.corpus.opening import Notify, kind_of, walk
from ion_engine.corpus.parts import Options, Part
from ion_engine.runtime.errors import IonError, Message, Setting

DEFAULT_CONFIGS = {"Salesforce/wikitext": "wikitext-2-raw-v1", "allenai/c4": "en"}
TIMEOUT_SECONDS = 60
_MAX_SHARDS = 1024  # each carries the data set's whole list of files
_OWN_READERS = {"parquet": ("parquet",), "json": ("json", "jsonl")}
_BOUND = r"-?\d[\d_]{0,20}%?"
_SLICE = re.compile(rf"(?P<split>[^\[]*)\[(?P<start>{_BOUND})?:(?P<stop>{_BOUND})?\]")


def open_saved(directory: str, options: Options, notify: Notify) -> list[Part]:
    import datasets

    with explained(directory, f"Cannot read the saved data set {directory}"):
        rows = datasets.load_from_disk(os.path.abspath(directory), keep_in_memory=False)
        if not isinstance(rows, Mapping):
            rows = {(options.hf_split or "train").partition("[")[0]: rows}
        return _of_tables(directory, rows, options.hf_split, options, notify)


def open_hub(name: HubName, options: Options, notify: Notify) -> list[Part]:
    import datasets
    from huggingface_hub import HfApi, constants

    name = name._replace(config=options.hf_config or name.config, split=options.hf_split or name.split)
    with explained(name.id, f"Cannot open the data set {name.id}"):
        if datasets.config.HF_HUB_OFFLINE:
            builder = _cached(name, notify)
        else:
            # With no network this fails at once, unlike `datasets`.
            timeout = max(TIMEOUT_SECONDS, constants.HF_HUB_DOWNLOAD_TIMEOUT)
            info = with_retries(
                lambda: HfApi().dataset_info(name.id, revision=name.revision, timeout=timeout), notify
            )
            name = name._replace(id=info.id, revision=info.sha)
            builder = with_retries(lambda: _builder(name.id, name, notify), notify)
        if builder.name == "cache":
            notify(f"Reading the copy of {name.id} that is in the cache.")
            return _of_tables(name.id, builder.as_dataset(), name.split, options, notify)
        splits = [*map(str, builder.config.data_files)]
        return _chosen(name.id, splits, name.split, partial(_of_files, name, builder, options), notify)


def _builder(place: str, name: HubName, notify: Notify) -> Any:
    """The `datasets` builder, which lists the data set's files. `place` is its id, or a folder of them."""
    import datasets

    id, config, where = name.id, name.config, {"revision": name.revision}
    if name.path:
        where |= {"data_files": glob.escape(name.path)} if name.is_file else {"data_dir": name.path}
    try:
        return datasets.load_dataset_builder(place, config, **where)
    except ValueError:
        configs = datasets.get_dataset_config_names(place, **where)
        if config in configs or (config is None and len(configs) < 2):
            raise
    if config is None and DEFAULT_CONFIGS.get(id) in configs:
        chosen = Setting("hf_config", DEFAULT_CONFIGS[id])
        notify(Message(f"Reading {id} with ", chosen, f", out of {some_of(configs)}."))
        return _builder(place, name._replace(config=DEFAULT_CONFIGS[id]), notify)
    problem = "needs a configuration" if config is None else f"has no configuration {config!r}"
    raise choose_error(f"The data set {id} {problem}", "hf_config", configs)


def _cached(name: HubName, notify: Notify) -> Any:
    """Offline: the tables that `load_dataset` left, or else the files that `hf download` did."""
    import datasets
    from huggingface_hub import snapshot_download

    folder = incomplete = hint = ""
    try:
        folder = snapshot_download(
            name.id, repo_type="dataset", revision=name.revision, local_files_only=True
        )
    except OSError as error:
        incomplete = getattr(error, "snapshot_path", "")  # older clients have no `IncompleteSnapshotError`
    try:
        builder = datasets.load_dataset_builder(name.id, name.config or DEFAULT_CONFIGS.get(name.id))
        # `datasets` takes the latest that it has, whatever was asked for.
        if not name.path and (
            not name.revision or builder.hash in (name.revision, os.path.basename(folder or incomplete))
        ):
            return builder
    except ConnectionError:
        pass
    except ValueError as error:
        if "config" in str(error):
            hint = Message(" Choose a cached one with ", Setting("hf_config"), ".")
    if folder:
        with suppress(FileNotFoundError):
            builder = _builder(folder, name._replace(revision=None), notify)
            notify(f"Reading the files of {name.id} that are in the cache, which may not be all of them.")
            return builder
    folder = folder or incomplete
    if there := folder and [str(path.relative_to(folder)) for path in walk(folder)]:
        raise IonError(
            f"Offline mode is on (HF_HUB_OFFLINE), and the cache has only some files of {name.id}: "
            f"{some_of(there)}. To read those, give their folder as the source: {folder}"
        )
    raise IonError(
        f"Offline mode is on (HF_HUB_OFFLINE), and this data of {name.id} is not in the cache.", hint
    )


def _of_files(name: HubName, builder: Any, options: Options, split: str) -> list[Rows]:
    id, files = name.id, builder.config.data_files[split]
    stamp = f"{id} {name.revision} {builder.config.name} {name.path} {split}"
    stated = getattr((builder.info.splits or {}).get(split), "num_bytes", 0) or 0
    formats = _OWN_READERS.get(builder.name, ())
    special = any(getattr(builder.config, option, None) for option in ("field", "filters"))
    if not special and all(
        kind_of(file)[0] in formats and "://" not in file.removeprefix("hf://") for file in files
    ):
        each = stated // max(len(files), 1) or parts.PART_BYTES
        return [DataFile(each, stamp, id, options, not stated, file) for file in files]
    rows = builder.as_streaming_dataset(split)
    return _shards(id, rows, rows.num_shards, stated, stamp, options)


def _of_tables(
    name: str, splits: Mapping[str, Any], wanted: str | None, options: Options, notify: Notify
) -> list[Part]:
    def of_split(split: str) -> list[Rows]:
        rows = splits[split]
        count = min(len(rows), rows.data.nbytes // parts.PART_BYTES + 1)
        stamp = repr([(file["filename"], os.stat(file["filename"]).st_mtime_ns) for file in rows.cache_files])
        return _shards(name, rows, count, rows.data.nbytes, stamp, options)

    return _chosen(name, list(splits), wanted, of_split, notify)


def _shards(name: str, rows: Any, count: int, size: int, stamp: str, options: Options) -> list[Rows]:
    count = min(count, _MAX_SHARDS)
    each = size // count if size and count else parts.PART_BYTES
    return [Shard(each, stamp, name, options, not size, rows, index, count) for index in range(count)]


def _chosen(
    name: str, splits: list[str], wanted: str | None, of_split: Callable[[str], list[Rows]], notify: Notify
) -> list[Part]:
    """The parts of `wanted`, which is written as for `datasets`: `train`, `train[:10%]` or `train+test`."""
    if wanted is None and len(splits) == 1 and splits != ["train"]:
        notify(f"Reading the only split of {name}: {splits[0]}.")
        wanted = splits[0]
    chosen: list[Rows] = []
    for term in (wanted or "train").replace(" ", "").split("+"):
        sliced = _SLICE.fullmatch(term)
        split = sliced["split"] if sliced else term
        if split not in splits:
            raise choose_error(f"The data set {name} has no split {split!r}", "hf_split", splits)
        members = of_split(split)
        chosen += [_slice(members, sliced["start"], sliced["stop"])] if sliced and members else members
    for first in chosen[:1]:  # a wrong field shows now, and not after the sources before this one
        next(first.rows(), None)
    return list(chosen)


def _slice(members: list[Rows], *bounds: str | None) -> Slice:
    relative = any(bound and (bound[0] == "-" or bound[-1] == "%") for bound in bounds)
    total = sum(member.count() for member in members) if relative else 0

    def row(bound: str) -> int:
        number = int(bound.rstrip("%").replace("_", ""))
        number = round(number * total / 100) if bound[-1] == "%" else number
        return min(number, 2**62) if number >= 0 else max(total + number, 0)

    start, stop = (row(bound) if bound else None for bound in bounds)
    first, size = members[0], sum(member.size for member in members)
    return Slice(size, first.stamp, first.name, first.options, True, tuple(members), start or 0, stop)
