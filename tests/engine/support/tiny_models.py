"""Tiny models of the published kinds, and sizes at which tuning and checking them is quick."""

from types import SimpleNamespace

import pytest

from ion_engine import load
from tests.support import make_prose

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "max_position_embeddings": 128,
}


def with_model(folder, kind="llama", spare=0, dtype="float32", steps=16, **options):
    """Give the tokenizer in `folder` a tiny model that has learnt a little."""
    torch = pytest.importorskip("torch")
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    tokenizer = load(folder)
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer) + spare, **SMALL | options)
    model = AutoModelForCausalLM.from_config(config)
    ids = torch.tensor(tokenizer.encode("".join(make_prose(20)))[: 16 * 256]).view(-1, 8, 32)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for batch in ids[:steps]:
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.to(getattr(torch, dtype)).save_pretrained(folder)
    return folder


def make_quick(monkeypatch):
    pytest.importorskip("peft")
    from ion_engine.models.tuning import batches, checking, replies

    for module, sizes in {
        checking: {
            "SCORED_CHARACTERS": 1000,
            "MIN_BYTES": 500,
            "PROBES": 4,
            "ANSWER_TOKENS": 4,
            "REPLY_TOKENS": 4,
            "TASK_TOKENS": 12,
        },
        batches: {"SAMPLED_ROWS": 6},
        replies: {"_CPU_TOKENS": 12},
    }.items():
        for name, size in sizes.items():
            monkeypatch.setattr(module, name, size)


def pretend_gpu(monkeypatch):
    """ion finds a "GPU" on which nothing can be computed, so a tensor that is sent there stops the run."""
    import torch

    gpu = SimpleNamespace(current_accelerator=lambda **_: torch.device("meta"), device_count=lambda: 1)
    monkeypatch.setattr("ion_engine.models.loading.accelerator", gpu)
