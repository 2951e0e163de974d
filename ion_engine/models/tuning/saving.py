"""Writing an extended model's folder, with every tensor and file that its base has."""

import re
import shutil
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import AutoTokenizer
from transformers.modeling_utils import load_state_dict

from ion_engine.building.extending.extension import Extension
from ion_engine.building.extending.folder import OTHER_TOKENIZER_FILES, Record
from ion_engine.interface.pretrained import MODEL_FILE, MORE_TEMPLATES, renew_template
from ion_engine.models.loading import Model, loading_quietly, without_progress_bars
from ion_engine.models.tuning.texts import spread
from ion_engine.runtime.errors import IonError, Setting

# The base's weights and vocabulary in other formats, which would be stale.
_WEIGHTS = "*.safetensors *.bin *.index.json *.pt *.pth *.ckpt *.h5 *.msgpack *.ot *.onnx* *.tflite *.gguf"
_NOT_COPIED = (*_WEIGHTS.split(), *OTHER_TOKENIZER_FILES, "tokenizer.model*", "*.tiktoken", ".*")
CARD = "README.md"
_CARD_TEXT = """---
{licence}tags: [ion]
---
This is `{base}` with more tokens, which `ion extend` added for common phrases.
It does not always write what its base does, so figures that were measured on the base do not hold for it.
The base's licence applies.
"""


def local_folder(source: str) -> Path:
    """The folder of a model that has been loaded. From the Hub, its small files are fetched too."""
    if Path(source).is_dir():
        return Path(source)
    with loading_quietly(f"Cannot fetch the other files of {source}"):
        return Path(snapshot_download(source, ignore_patterns=[*_NOT_COPIED, "*/*"]))


def check_auto_tokenizer(extension: Extension, base: Model, folder: Path) -> None:
    """Raise if `AutoTokenizer` would misread the result, as it does beside some types of model."""
    texts = [
        *spread(extension.training, 5000),
        extension.tokenizer.decode(list(extension.parts)),
    ]

    def ids_from(source: str | Path) -> list[list[int]] | None:
        try:
            auto = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            return auto(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)[
                "input_ids"
            ]
        except Exception:
            return None

    with TemporaryDirectory() as trial:
        extension.tokenizer.write_pretrained(Path(trial), base.config.model_type)
        base.config.save_pretrained(trial)
        given = ids_from(trial)
    if given == list(map(extension.tokenizer.encode, texts)):
        return
    if extension.write_only and given and given == ids_from(folder):
        return
    fix = () if extension.write_only else (" Use ", Setting("write_only", True), ".")
    raise IonError(
        f"Beside a {base.config.model_type} model, AutoTokenizer would misread this tokenizer.", *fix
    )


def save(model: Model, extension: Extension, base: Path, draft: Path) -> None:
    extension.write(draft, model.config.model_type)
    try:
        with without_progress_bars():
            model.save_pretrained(draft)
            if unused := _left_out(model, base, draft):
                model.save_pretrained(draft, state_dict=model.state_dict() | unused)
    except SafetensorError as error:
        raise OSError(str(error)) from error
    for weights in draft.glob("*.safetensors"):  # which the library makes readable by their owner alone
        shutil.copymode(draft / MODEL_FILE, weights)
    # A multimodal model's processor reads the chat template from these, and not from the tokenizer's config.
    renew_template(extension.tokenizer, draft, base)
    if (base / MORE_TEMPLATES).is_dir():
        shutil.copytree(base / MORE_TEMPLATES, draft / MORE_TEMPLATES, copy_function=shutil.copyfile)
    # The base's model card describes another model, so only its licence is kept.
    card = (base / CARD).read_text("utf-8-sig", "replace") if (base / CARD).is_file() else ""
    licence = "".join(re.findall(r"^license\w*: .+\n", card, re.MULTILINE))
    (draft / CARD).write_text(_CARD_TEXT.format(licence=licence, base=Record.read(draft).base), "utf-8")
    for file in base.iterdir():
        is_stale = any(fnmatch(file.name, pattern) for pattern in _NOT_COPIED)
        if file.is_file() and not is_stale and not (draft / file.name).exists():
            shutil.copyfile(file, draft / file.name)


def _left_out(model: Model, base: Path, draft: Path) -> dict[str, torch.Tensor]:
    """The base's tensors that `transformers` does not load, such as Qwen3.5's for speculative decoding."""
    written = (load_state_dict(str(file), map_location="meta") for file in draft.glob("*.safetensors"))
    saved = set(model.state_dict()).union(*written)
    saved |= {name.removeprefix(f"{model.base_model_prefix}.") for name in saved}
    files = list(base.glob("model*.safetensors")) or base.glob("pytorch_model*.bin")
    stored = (each for file in files for each in load_state_dict(str(file)).items())
    return {name: tensor.clone() for name, tensor in stored if name not in saved}
