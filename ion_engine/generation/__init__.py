"""Serving a model: prompts that end inside a token (`prompts`) and decoding as ids arrive (`streaming`)."""

from ion_engine.generation.prompts import Prompt, split_prompt
from ion_engine.generation.streaming import StreamDecoder

__all__ = ["Prompt", "StreamDecoder", "split_prompt"]
