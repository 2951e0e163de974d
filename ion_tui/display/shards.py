"""What the command and the app say about shards that were written."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ion_tui.display.text import visible
from ion_tui.display.wording import counted

if TYPE_CHECKING:
    from ion_engine.shards.manifest import Manifest


def written_lines(directory: str | os.PathLike[str], manifest: Manifest) -> list[str]:
    """A line for each split, and one that says which tokens mark the documents."""
    lines = []
    for split, totals in manifest.splits.items():
        shards = [shard for shard in manifest.shards if shard.split == split]
        place = os.path.join(directory, shards[0].file if len(shards) == 1 else f"{split}_*.bin")
        amount = f"{totals.tokens:,} tokens as {manifest.dtype} in {counted(len(shards), 'file')}"
        beside = [os.path.splitext(name)[1] for name in shards[0].files[1:]]
        lines.append(f"Wrote {visible(place)}: {amount}{', with ' * bool(beside)}{', '.join(beside)}.")
    marks = {"starts": manifest.marks.start, "ends": manifest.marks.end}
    said = " and ".join(f"{verb} with id {id}" for verb, id in marks.items() if id is not None)
    return [*lines, f"Each document {said}."]
