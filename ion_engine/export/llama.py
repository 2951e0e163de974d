"""A Llama model that `transformers` saved, as the keys and tensors of a GGUF file."""

import math
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import IO, Any

import gguf
import numpy as np
import orjson
from gguf.utility import LocalTensor, SafetensorsLocal

from ion_engine.export.added import Added, added_in
from ion_engine.interface.pretrained import TOKENIZER_FILE, read_config
from ion_engine.runtime.errors import IonError
from ion_engine.runtime.files import StrPath
from ion_engine.tokenizer.formats.stock import model_vocab
from ion_engine.tokenizer.tokenizer import Tokenizer

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_EMBEDDINGS = "model.embed_tokens.weight"
_HEAD = "lm_head.weight"
# NumPy has no bfloat16, and only moves its bits here.
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_FILE_TYPES = {"F32": "ALL_F32", "F16": "MOSTLY_F16", "BF16": "MOSTLY_BF16"}
_MAX_LAYERS = 512  # llama.cpp's own limit


class _Tensor(np.ndarray):
    def tofile(self, file: IO[bytes]) -> None:  # type: ignore[override]
        file.write(self.data)  # NumPy's own method hides why a write failed, such as a full disk


class Llama:
    """Reads and checks a folder. The weights stay on disk until `tensors` yields them, one at a time."""

    def __init__(self, folder: StrPath, tokenizer: Tokenizer) -> None:
        self._folder = Path(folder).expanduser()
        self.files: list[Path] = []
        self.added: list[Added] = []
        try:
            self._read_config(self._json("config.json"))
            self._read_weights()
            self._read_tokenizer(tokenizer)
            self.tokenizer_config = read_config(self._folder)
        except OSError as error:
            raise IonError(f"Cannot read the model's {error.filename}: {error.strerror}.") from error
        except KeyError as error:
            raise IonError(f"Cannot convert the model in {folder}: {error} is missing.") from error
        except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
            raise IonError(f"Cannot convert the model in {folder}: {error}.") from error

    def _json(self, name: str) -> Any:
        self.files.append(self._folder / name)
        try:
            return orjson.loads(self.files[-1].read_text("utf-8-sig"))
        except ValueError:
            raise IonError(f"its {name} is not JSON") from None

    def _read_config(self, config: dict[str, Any]) -> None:
        if config["model_type"] != "llama":
            raise IonError(f"its model_type is {config['model_type']!r}, and only 'llama' is converted")
        if config.get("hidden_act", "silu") != "silu":
            raise IonError(f"its hidden_act is {config['hidden_act']!r}, and llama.cpp would use 'silu'")
        self._config = config
        self.vocab_size = int(config["vocab_size"])
        self._width, self._inner = int(config["hidden_size"]), int(config["intermediate_size"])
        self._layers, self._heads = int(config["num_hidden_layers"]), int(config["num_attention_heads"])
        if not 0 < self._layers <= _MAX_LAYERS:
            raise IonError(f"it has {self._layers:,} layers, and llama.cpp takes 1 to {_MAX_LAYERS}")
        self._kv_heads = int(config.get("num_key_value_heads") or self._heads)
        self._head_size = int(config.get("head_dim") or self._width // self._heads)
        self._context = int(config["max_position_embeddings"])
        self._epsilon = float(config["rms_norm_eps"])
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}  # `transformers` 5, and 4
        self._theta = float(rope.get("rope_theta", config.get("rope_theta", 10_000)))
        kind = rope.get("rope_type", rope.get("type", "default"))
        if kind not in ("default", "llama3"):
            raise IonError(f"its rope_type is {kind!r}, and only 'default' and 'llama3' are converted")
        self._rope_factors = self._llama3_factors(rope) if kind == "llama3" else None

    def _llama3_factors(self, rope: dict[str, Any]) -> np.ndarray:
        """What divides each rotary frequency: 1 if it turns often in a context, up to `factor`."""
        frequencies = self._theta ** -(np.arange(0, self._head_size, 2) / self._head_size)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        return (1 / ((1 - kept) / rope["factor"] + kept)).astype("<f4")

    def _shapes(self, has_head: bool) -> dict[str, tuple[int, ...]]:
        """The tensors that the config calls for."""
        width, inner = self._width, self._inner
        queries, keys = self._heads * self._head_size, self._kv_heads * self._head_size
        layer = {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
        }
        shapes = {_EMBEDDINGS: (self.vocab_size, width), "model.norm.weight": (width,)}
        if has_head:
            shapes[_HEAD] = shapes[_EMBEDDINGS]
        for number, (name, shape) in product(range(self._layers), layer.items()):
            shapes[f"model.layers.{number}.{name}.weight"] = shape
            if len(shape) > 1 and self._config.get("mlp_bias" if "mlp" in name else "attention_bias"):
                shapes[f"model.layers.{number}.{name}.bias"] = shape[:1]
        return shapes

    def _read_weights(self) -> None:
        sharded = not (self._folder / _WEIGHTS).exists() and (self._folder / _INDEX).exists()
        found: dict[str, LocalTensor] = {}
        for name in sorted(set(self._json(_INDEX)["weight_map"].values())) if sharded else [_WEIGHTS]:
            self.files.append(self._folder / name)
            try:
                found |= SafetensorsLocal(self.files[-1]).tensors
            except ValueError:
                raise IonError(f"its {name} is damaged, or is not a safetensors file") from None
        # As in `transformers`, tied weights may be stored under either name, and are untied if both differ.
        is_tied = self._config.get("tie_word_embeddings")
        if is_tied and _EMBEDDINGS not in found and _HEAD in found:
            found[_EMBEDDINGS] = found.pop(_HEAD)
        self._weights = {}
        for name, shape in self._shapes(not is_tied or _HEAD in found).items():
            tensor = self._weights[name] = found[name]
            if tensor.shape != shape:
                raise IonError(f"{name} has the shape {tensor.shape}, but config.json calls for {shape}")
            if tensor.dtype not in _STORED_AS:
                raise IonError(f"{name} is {tensor.dtype}, and only {', '.join(_STORED_AS)} are converted")
            place, size = tensor.data_range, math.prod(shape) * np.dtype(_STORED_AS[tensor.dtype]).itemsize
            if place.size != size or place.offset + size > place.filename.stat().st_size:
                raise IonError(f"its {place.filename.name} is cut short or damaged")
        if (
            is_tied
            and _HEAD in found
            and found[_HEAD].mmap_bytes().data == found[_EMBEDDINGS].mmap_bytes().data
        ):
            del self._weights[_HEAD]

    def _read_tokenizer(self, tokenizer: Tokenizer) -> None:
        """The folder's tokenizer.json must be `tokenizer`, perhaps with tokens added after its own."""
        if not (self._folder / TOKENIZER_FILE).exists():
            return
        saved = self._json(TOKENIZER_FILE)
        if "model" in saved:
            ours, theirs = model_vocab(tokenizer.vocabulary, ""), saved["model"]["vocab"]
            self.added = [
                token for token in added_in(saved) if ours.get(token.content) != token.id or not token.special
            ]
            theirs |= {token.content: token.id for token in added_in(saved) if token.id < len(ours)}
        else:
            ours, theirs = tokenizer.get_vocab(), saved["vocab"]
        if differing := ours.items() ^ theirs.items():
            name, id = min(differing, key=lambda entry: entry[::-1])
            raise IonError(
                f"its {TOKENIZER_FILE} has other tokens than the tokenizer being exported: "
                f"only one of the two has {name!r:.80} as id {id}"
            )

    def check_size(self, tokenizer: Tokenizer) -> None:
        if self.vocab_size < len(tokenizer):
            raise IonError(
                f"The model has {self.vocab_size:,} tokens, but the tokenizer has {len(tokenizer):,}: "
                f"there is no embedding for {tokenizer.id_to_token(self.vocab_size)!r:.80}."
            )

    def describe(self, writer: gguf.GGUFWriter) -> None:
        """Add the keys, and announce the tensors in the order of `tensors`."""
        # No `general.name`: llama.cpp changes the tokenizer by it, as for any name that holds `phi3`.
        writer.add_file_type(gguf.LlamaFileType[_FILE_TYPES[self._weights[_EMBEDDINGS].dtype]])
        writer.add_vocab_size(self.vocab_size)
        writer.add_context_length(self._context)
        writer.add_embedding_length(self._width)
        writer.add_feed_forward_length(self._inner)
        writer.add_block_count(self._layers)
        writer.add_head_count(self._heads)
        writer.add_head_count_kv(self._kv_heads)
        writer.add_key_length(self._head_size)
        writer.add_value_length(self._head_size)
        writer.add_layer_norm_rms_eps(self._epsilon)
        writer.add_rope_dimension_count(self._head_size)
        writer.add_rope_freq_base(self._theta)
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._layers)
        for name, tensor in self._weights.items():
            kind = tensor.dtype if len(tensor.shape) > 1 else "F32"
            renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
            stored = np.dtype(_STORED_AS[kind])
            size = math.prod(tensor.shape) * stored.itemsize
            writer.add_tensor_info(str(renamed), tensor.shape, stored, size, gguf.GGMLQuantizationType[kind])
        if (factors := self._rope_factors) is not None:
            writer.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)

    def tensors(self) -> Iterator[np.ndarray]:
        for name, tensor in self._weights.items():
            values: np.ndarray = tensor.mmap_bytes()
            if len(tensor.shape) == 1:  # llama.cpp wants norms and biases as float32
                values = gguf.dequantize(values, gguf.GGMLQuantizationType[tensor.dtype])
            if ".q_proj." in name or ".k_proj." in name:
                # `transformers` rotates row i of a head with row i + half, and llama.cpp rotates neighbours.
                halves = values.reshape(-1, 2, self._head_size // 2, len(values) // tensor.shape[0])
                values = halves.swapaxes(1, 2)
            yield np.ascontiguousarray(values).view(_Tensor)
        if self._rope_factors is not None:
            yield self._rope_factors.view(_Tensor)
