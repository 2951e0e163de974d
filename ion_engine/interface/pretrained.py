"""Folders in the Hugging Face layout: tokenizer.json, and tokenizer_config.json for the preferences."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from ion_engine.interface.batching import check_choice
from ion_engine.interface.roles import ROLES, Preferences
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath
from ion_engine.runtime.output import Result

TOKENIZER_FILE = "tokenizer.json"
CONFIG_FILE = "tokenizer_config.json"
ROLES_FILE = "special_tokens_map.json"
TEMPLATE_FILE = "chat_template.jinja"
ION_FILE = "ion.json"
MODEL_FILE = "config.json"
CLASS_FILE = "tokenization_ion.py"
PREFERENCES = (*ROLES, "padding_side", "truncation_side", "model_max_length", "chat_template")

MORE_TEMPLATES = "additional_chat_templates"
# `transformers` writes a huge `model_max_length` to say that there is none.
_NO_LIMIT = 10**18
_GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
# For these model types, `AutoTokenizer` ignores `tokenizer_class` and takes the model's own class.
_OWN_CLASS_TYPES = (
    "hyperclovax_vision_v2",
    "qwen2",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_5_moe_text",
    "qwen4_exp",
    "siglip2",
)
_CLASS_SOURCE = b'''from transformers import PreTrainedTokenizerFast


class IonTokenizer(PreTrainedTokenizerFast):
    """Runs tokenizer.json as it stands. Only `trust_remote_code=True` loads this class."""
'''


def result(*names: str) -> Result:
    """A tokenizer's folder, with the files `names` and the config."""
    return Result("export", (*names, CONFIG_FILE))


def renew_template(tokenizer: Preferences, draft: Path, folder: Path) -> None:
    """A template file in `folder` would win over the template in the config, so it is replaced too."""
    if tokenizer.chat_template and (folder / TEMPLATE_FILE).exists():
        (draft / TEMPLATE_FILE).write_bytes(tokenizer.chat_template.encode())


def config_of(tokenizer: Preferences) -> dict[str, Any]:
    """A tokenizer_config.json with which `transformers` treats text as `tokenizer` does."""
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "clean_up_tokenization_spaces": False,
        "model_input_names": list(tokenizer.model_input_names),
    }
    chosen = {name: getattr(tokenizer, name) for name in PREFERENCES}
    return config | {name: value for name, value in chosen.items() if value is not None}


def write_config(directory: Path, config: Mapping[str, Any], model_type: str | None = None) -> None:
    """Write a tokenizer_config.json that `AutoTokenizer` cannot misread. `model_type` may be unknown.

    A model's own class, such as `Qwen2Tokenizer`, keeps the vocabulary and replaces the rest of the pipeline.
    Two entries prevent that, and both last when `transformers` saves the tokenizer again.
    """
    config = dict(config)
    if config.get("tokenizer_class") in _GENERIC_CLASSES:
        # Such a class has a callable attribute `model`, so it raises an error on an option of that name.
        config["model"] = None
        # With an `auto_map`, `tokenizer_class` is obeyed. Not every folder gets one: `transformers` does not
        # copy the class's file when it saves, and `trust_remote_code=True` then fails for want of it.
        if model_type in _OWN_CLASS_TYPES:
            config["auto_map"] = {"AutoTokenizer": [None, f"{Path(CLASS_FILE).stem}.IonTokenizer"]}
            (directory / CLASS_FILE).write_bytes(_CLASS_SOURCE)
    write_object(directory / CONFIG_FILE, config)


def write_object(path: Path, content: Mapping[str, Any]) -> None:
    path.write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def model_type_in(directory: StrPath) -> str | None:
    """The `model_type` of the model in a folder, if there is one."""
    try:
        return read_object(Path(directory, MODEL_FILE)).get("model_type")
    except IonError:  # another program's config.json
        return None


def read_config(directory: StrPath) -> dict[str, Any]:
    """The folder's tokenizer_config.json, with what `transformers` takes from other files, if any."""
    config = read_object(Path(directory, CONFIG_FILE))
    if "added_tokens_decoder" not in config:
        for name, value in read_object(Path(directory, ROLES_FILE)).items():
            config[name] = list(map(_content, value)) if isinstance(value, list) else _content(value)
    files = {file.stem: file for file in sorted(Path(directory, MORE_TEMPLATES).glob("*.jinja"))}
    if Path(directory, TEMPLATE_FILE).exists():
        files["default"] = Path(directory, TEMPLATE_FILE)
    if files:
        config["chat_template"] = _listed({name: read_text(file) for name, file in files.items()})
    return config


def read_text(path: StrPath) -> str:
    try:
        return Path(path).read_text("utf-8-sig")
    except OSError as error:
        raise IonError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise IonError(f"Cannot read {path}: it is not UTF-8 text.") from error


def read_json(path: StrPath) -> dict[str, Any]:
    try:
        content = orjson.loads(read_text(path))
    except orjson.JSONDecodeError as error:
        raise IonError(f"Cannot read {path}: it is not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise IonError(f"Cannot read {path}: it is not a JSON object.")
    return content


def read_object(path: Path) -> dict[str, Any]:
    """The content of a JSON file that may be absent."""
    return read_json(path) if path.exists() else {}


def _templates(config: Mapping[str, Any]) -> dict[str, str]:
    """A config has one chat template, or a list of named ones, such as `default` and `tool_use`."""
    match config.get("chat_template"):
        case None:
            return {}
        case str(template):
            return {"default": template}
        case list(entries) if all(
            isinstance(entry, dict) and type(entry.get("name")) is type(entry.get("template")) is str
            for entry in entries
        ):
            return {entry["name"]: entry["template"] for entry in entries}
    raise IonError(f"The chat_template in {CONFIG_FILE} is neither text nor a list of named templates.")


def _listed(templates: Mapping[str, str]) -> str | list[dict[str, str]] | None:
    if templates.keys() <= {"default"}:
        return templates.get("default")
    return [{"name": name, "template": template} for name, template in templates.items()]


def updated_config(tokenizer: Preferences, config: Mapping[str, Any]) -> dict[str, Any]:
    """The `config` that `tokenizer` was published with, and any preferences that have been set since."""
    defaults = config_of(tokenizer)
    if "auto_map" in config:  # its class is remote code, which is not saved
        config = {
            name: value for name, value in config.items() if name not in ("auto_map", "tokenizer_class")
        }
    if "tokenizer_class" in config:  # which has defaults of its own
        defaults = {}
    templates = _templates(config) | {"default": tokenizer.chat_template or ""}
    changed = {"chat_template": _listed({name: text for name, text in templates.items() if text})}
    for name in PREFERENCES:
        value, published = getattr(tokenizer, name), config.get(name)
        if name in vars(tokenizer) and name not in changed and value != _content(published):
            changed[name] = value
    return defaults | dict(config) | {n: value for n, value in changed.items() if value or n in ROLES}


def _content(token: Any) -> Any:
    return token.get("content") if isinstance(token, dict) else token


def configure(tokenizer: Preferences, config: Mapping[str, Any]) -> None:
    """Give `tokenizer` the preferences of a tokenizer_config.json."""
    for role in ROLES:
        if role in config and isinstance(token := _content(config[role]), str | None):
            setattr(tokenizer, role, token)
    for name in ("padding_side", "truncation_side"):
        if config.get(name) is not None:
            check_choice(f"The tokenizer's {name}", config[name], "left", "right")
            setattr(tokenizer, name, config[name])
    limit = config.get("model_max_length")
    if isinstance(limit, int | float) and 0 < limit < _NO_LIMIT:
        tokenizer.model_max_length = int(limit)
    if template := _templates(config).get("default"):
        tokenizer.chat_template = template


def copy_preferences(source: Preferences, target: Preferences) -> None:
    """Give `target` what was set on `source`, except a role whose token it lacks."""
    for name in PREFERENCES:
        value = getattr(source, name)
        if name in vars(source) and not (name in ROLES and value and target.token_to_id(value) is None):
            setattr(target, name, value)


def stamp(exported: bytes) -> dict[str, Any]:
    """What marks an export in its config, and shows whether its tokenizer.json has changed."""
    import hashlib

    return {"version": 1, "tokenizer_sha256": hashlib.sha256(exported).hexdigest()}


def added_token(name: str) -> dict[str, Any]:
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    return {"content": name, **flags}
