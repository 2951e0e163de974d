"""Writing a tokenizer for other programs, which then run it without ion."""

from collections.abc import Iterable
from typing import Literal, get_args

from ion_engine.export import gguf_file, nanochat_files, tiktoken_files
from ion_engine.export.added import split_added
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.batching import check_choice
from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.events import CancelCheck, Job, Progress
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.inputs import Input, Reader
from ion_engine.runtime.output import output_folder
from ion_engine.tokenizer import huggingface
from ion_engine.tokenizer.tokenizer import Tokenizer

Target = Literal["transformers", "tokenizers", "tiktoken", "gguf", "nanochat"]
_HUGGING_FACE = ("transformers", "tokenizers")


def export(
    tokenizer: BaseTokenizer,
    directory: StrPath,
    *,
    to: Target = "transformers",
    allow_special: bool = True,
    end_of_turn: str | None = None,
    model: StrPath | None = None,
    inexact: bool = False,
    force: bool = False,
    texts: Iterable[str] = (),
    inputs: Iterable[Input] = (),
    progress: Progress | None = None,
    cancel: CancelCheck | None = None,
) -> int:
    """Write a folder for `transformers`, tiktoken or nanochat, or a GGUF file, perhaps with a Llama `model`.

    Nothing is written unless the result agrees with `tokenizer` on a sample made from its vocabulary and on
    `texts`. Returns the number of texts on which it was checked.

    - `to="tokenizers"` is the folder for `transformers` in a form that `tokenizers` 1.0 runs much faster.
    - Without `allow_special`, `transformers` reads `<eos>` in a text as five ordinary characters.
    - `end_of_turn` is the token that ends a reply, for a chat template that does not show it.
    - `inexact` writes a GGUF file even if llama.cpp will split text otherwise.
    - `force` replaces files that ion did not write, but never one of `texts` or `inputs`.
    """
    check_choice("to", to, *get_args(Target))
    tokenizer, added = split_added(tokenizer)
    if not isinstance(tokenizer, Tokenizer):
        raise IonError(f"Only ion's own tokenizers are exported, and {tokenizer.name} is not one.")
    if to != "transformers" and tokenizer.vocabulary.rules.IMPLICIT_SPACE:
        raise IonError(
            f"A tokenizer of format 1.0 cannot be exported to {to}, which has no implicit space: "
            "build it again, without ",
            Setting("implicit_space"),
            " and the lossy options.",
        )
    for setting, is_given, targets in (
        (Setting("allow_special", False), not allow_special, _HUGGING_FACE),
        (Setting("end_of_turn"), end_of_turn is not None, (*_HUGGING_FACE, "gguf")),
        (Setting("model"), model is not None, ["gguf"]),
        (Setting("inexact"), inexact, ["gguf"]),
    ):
        if is_given and to not in targets:
            advice = ": leave it out, or use ", Setting("to", targets[0]), "."
            raise IonError(setting, " has no effect with ", Setting("to", to), *advice)
    job = Job(progress, cancel)
    read = [*inputs, texts] if isinstance(texts, Reader) else list(inputs)
    if to == "gguf":
        return gguf_file.write(
            tokenizer,
            added,
            directory,
            model,
            texts,
            read,
            job,
            turn_end=end_of_turn,
            inexact=inexact,
            force=force,
        )
    if added:
        raise IonError(
            f"The token {added[0].content!r:.80} was added after the export, and only ",
            Setting("to", "gguf"),
            " can keep it: use the folder as it is, or export the original tokenizer.",
        )
    if to in _HUGGING_FACE:
        folder = huggingface.Export(tokenizer, allow_special, end_of_turn, to == "tokenizers", texts, job)
        return folder.save(directory, read, force)
    files = tiktoken_files if to == "tiktoken" else nanochat_files
    with output_folder(directory, files.RESULT, inputs=read, force=force) as output:
        return files.write(tokenizer, output.draft, texts, job)
