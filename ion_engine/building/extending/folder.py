"""The folder that holds an extension, and its extension.json."""

from pathlib import Path

import msgspec

from ion_engine.families.loading.sources import folder_of
from ion_engine.interface import pretrained
from ion_engine.interface.pretrained import MODEL_FILE
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.output import Result

RECORD_FILE = "extension.json"
PHRASES_FOLDER = "phrases"  # beside a write-only tokenizer: the one that encodes with its phrases

_TOKENIZER_FILES = (pretrained.TOKENIZER_FILE, pretrained.CONFIG_FILE, pretrained.ION_FILE, RECORD_FILE)
# These would be read in place of the new tokenizer's own files, or beside them.
OTHER_TOKENIZER_FILES = (
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "tokenizer.model",
    "tekken.json",
    pretrained.CLASS_FILE,
    pretrained.ROLES_FILE,
    pretrained.TEMPLATE_FILE,
)


class Record(msgspec.Struct):
    """What extension.json says. Version 1 has only `parts`.

    `held_out` is a digest of the text that the extension has never learnt from, or "" if none is known.
    The file is published with the model, so of a local `base` it has only the folder's name, after "./".
    """

    parts: dict[int, list[int]]  # each new id of every round of extending, and the ids that it replaces
    base: str | None = None
    write_only: bool = False
    held_out: str | None = None  # earlier releases wrote none
    sure: bool = False
    version: int = 2

    def base_of(self, folder: Path) -> StrPath:
        """A local base is looked for beside `folder`, which holds this record, and in the current folder."""
        if self.base and not self.base.startswith("./"):
            return self.base
        for parent in (folder.resolve().parent, Path.cwd()) if self.base else ():
            if (path := parent / str(self.base)).is_dir() and not path.samefile(folder):
                return path
        raise IonError(f"{folder} does not say where its base is: name the base.")

    def write(self, folder: Path) -> None:
        (folder / RECORD_FILE).write_bytes(msgspec.json.encode(self))

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            record = msgspec.json.decode((folder / RECORD_FILE).read_bytes(), type=cls)
        except (FileNotFoundError, NotADirectoryError):
            raise IonError(f"{folder} is not a result of `ion extend`: it has no {RECORD_FILE}.") from None
        except (OSError, ValueError, msgspec.DecodeError):
            raise IonError(f"{folder / RECORD_FILE} is damaged, or ion did not write it.") from None
        if record.version > 2:
            raise IonError(f"{folder / RECORD_FILE} is from a later ion: upgrade.")
        return record


# Each kind names the model's files too, so that no tokenizer lands beside a model that it does not fit.
_NAMES = (*_TOKENIZER_FILES, *OTHER_TOKENIZER_FILES, MODEL_FILE, "model*.safetensors*", "pytorch_model*")
TOKENIZER = Result("extension", _NAMES)
UNTUNED_MODEL = Result("untuned model", _NAMES, (TOKENIZER.kind,))
TUNED_MODEL = Result("tuned model", _NAMES, (TOKENIZER.kind, UNTUNED_MODEL.kind))


def refuse_base(directory: StrPath, *bases: str) -> None:
    """Not even `force` writes into the base's own folder."""
    folder = Path(directory)
    if folder.is_dir() and any((own := folder_of(base)) and folder.samefile(own) for base in bases):
        raise IonError(f"{folder} holds the base, which is never changed: name another folder.")
