"""Loading a causal language model, and choosing where and in which type it computes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch import accelerator

from ion_engine.runtime.errors import IonError, Setting

Model = Any  # a `transformers.PreTrainedModel` with a language modelling head


def device_named(name: str | None) -> torch.device:
    """Such as "cpu" or "cuda:1". With no name, the GPU if there is one."""
    present = ["cpu"]
    if gpu := accelerator.current_accelerator(check_available=True):
        present = [gpu.type, *(f"{gpu.type}:{at}" for at in range(accelerator.device_count())), "cpu"]
    if (chosen := present[0] if name is None else str(name).strip().lower()) not in present:
        raise IonError(Setting("device"), f" is {name!r:.40}, but torch finds only {', '.join(present)}.")
    return torch.device(chosen)


def memory_of(device: torch.device) -> float:
    """In bytes. Anything but a CUDA device is taken to have 16 GB."""
    return torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else 16e9


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


@contextmanager
def without_progress_bars() -> Iterator[None]:
    from transformers import logging

    with ExitStack() as afterwards:
        if logging.is_progress_bar_enabled():
            logging.disable_progress_bar()
            afterwards.callback(logging.enable_progress_bar)
        yield


@contextmanager
def loading_quietly(failure: str) -> Iterator[None]:
    """Load without progress bars. The libraries raise errors of every type, and each becomes one line."""
    try:
        with without_progress_bars():
            yield
    except IonError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise IonError(f"{failure}: {reason}") from error


def load_model(
    source: str, device: str | None = None, *, full_precision: bool = False
) -> tuple[Model, torch.dtype]:
    """The frozen model of a folder or a Hub name, on `device`, and the type in which it was stored.

    It stays in bfloat16 if it was stored so and the hardware has it, unless `full_precision`.
    """
    target = device_named(device)
    with loading_quietly(f"{source} holds no language model that `transformers` can load"):
        model, report = _loader(source).from_pretrained(
            source, dtype="auto", trust_remote_code=False, output_loading_info=True
        )
    if report["missing_keys"]:  # which the library has filled with random numbers
        raise IonError(f"{source} is not a whole language model: it has no {min(report['missing_keys'])}.")
    stored = model.dtype
    if full_precision or stored != torch.bfloat16 or not has_bfloat16(target):
        model.float()
    # `generate` gives the head a slice of a batch. If that is not contiguous and the head is frozen, torch
    # copies the whole head once for each row: 10 GB for 192 prompts to a model of 135M parameters.
    model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    return model.requires_grad_(False).to(target), stored


def _loader(source: str) -> Any:
    """The class that the model was saved as.

    `AutoModelForCausalLM` would drop Qwen3.5's vision tower, and turn a masked model into a causal one.
    """
    import transformers

    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    name = (config.architectures or [""])[0]
    saved_as = getattr(transformers, name, None) if name else None
    if config.is_encoder_decoder or (saved_as and not saved_as.can_generate()):
        raise IonError(f"{source} is a {name or config.model_type}, not a causal language model.")
    return saved_as or transformers.AutoModelForCausalLM


def context_length(model: Model, wanted: int) -> int:
    """`wanted` tokens, or as many as the model can read if that is fewer."""
    return min(wanted, getattr(model.config.get_text_config(), "max_position_embeddings", wanted))


def end_ids(model: Any) -> set[int]:
    """The ids at which the model's own settings say that generation stops."""
    ids = getattr(getattr(model, "generation_config", None), "eos_token_id", None)
    return {ids} if isinstance(ids, int) else set(ids or ())
