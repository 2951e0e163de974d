import os
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest

from ion_engine import IonError

pytestmark = pytest.mark.training


def llama(size, tied=False):
    from transformers import LlamaConfig, LlamaForCausalLM, set_seed

    set_seed(0)
    shape = {"hidden_size": 128, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=size, tie_word_embeddings=tied, **shape))


@pytest.fixture(scope="module")
def rows(tokenizer, prose):
    import torch

    return torch.from_numpy(np.concatenate(tokenizer.encode_batch(prose))[: 64 * 32]).long().view(64, 32)


@pytest.mark.parametrize("tied", [False, True])
def test_a_new_model_starts_near_the_loss_of_the_frequencies(tokenizer, rows, tied):
    from ion_engine.pretraining import start_at_frequencies

    model = llama(len(tokenizer), tied)
    counts = np.bincount(rows.flatten(), minlength=len(tokenizer)) + 1
    best = -np.log(counts / counts.sum())[rows[:, 1:]].mean()
    before = model(rows, labels=rows).loss.item()
    start_at_frequencies(model, rows.numpy().astype(np.uint16))
    assert model(rows, labels=rows).loss.item() - best < (before - best) / 3


def plain(size, bias=False):
    """A model that is not of `transformers`, with nanochat's final norm."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    return nn.Sequential(nn.Embedding(size, 64), nn.RMSNorm(64), nn.Linear(64, size, bias))


def loss_of(model, rows):
    from torch.nn.functional import cross_entropy

    return cross_entropy(model(rows[:, :-1]).flatten(0, 1).float(), rows[:, 1:].flatten())


def train(model, optimizers, rows, steps=3):
    for batch in rows.split(4)[:steps]:
        loss_of(model, batch).backward()
        for optimizer in optimizers:
            optimizer.step()
        model.zero_grad()


@pytest.mark.parametrize("how", ["assumed", "measured", "bias"])
def test_a_plain_model_starts_near_the_loss_of_the_frequencies(tokenizer, rows, how):
    from ion_engine.pretraining import start_at_frequencies

    model = plain(len(tokenizer), bias=how == "bias")
    model[2].weight.data *= 0.01
    if how == "measured":
        model[1].weight.data.normal_()  # so the states are not the normalised rows
    counts = np.bincount(rows.flatten(), minlength=len(tokenizer)) + 1
    best = -np.log(counts / counts.sum())[rows[:, 1:]].mean()
    before = loss_of(model, rows).item()
    start_at_frequencies((model[0], model[2]), rows, forward=model if how == "measured" else None)
    assert loss_of(model, rows).item() - best < (before - best) / 5


def test_composing_is_training_a_sum_of_rows():
    import torch

    from ion_engine.pretraining import _Composition, _Shares

    torch.manual_seed(0)
    start, target = torch.randn(2, 3, 4)
    matrix = 0.5 * torch.tensor([[0.6, 0.8], [1, 0], [0, 1]])
    table, own, parts = map(torch.nn.Parameter, (start.clone(), torch.zeros(3, 4), torch.zeros(2, 4)))
    shared, summed = torch.optim.Adam([table], 0.1), torch.optim.Adam([own, parts], 0.1)
    _Composition(
        table, [{"a": 3, "b": 4}, {"a": 1}, {"b": 1, "only": 1}], _Shares(0.3, 0.5), [shared]
    ).attach()
    for _ in range(5):
        ((table - target) ** 2 + (start + 0.3 * own + matrix @ parts - target) ** 2).sum().backward()
        for optimizer in (shared, summed):
            optimizer.step()
            optimizer.zero_grad()
    assert torch.allclose(table, start + 0.3 * own + matrix @ parts, atol=1e-5)


def composed_head(tokenizer, rows, how):
    """The change in the head's rows after a few steps."""
    import torch

    from ion_engine.pretraining import compose_embeddings

    model = plain(len(tokenizer))
    table, head = model[0], model[2]
    before = head.weight.detach().bfloat16().float()
    head.weight.data.copy_(before)
    groups = [model.named_parameters()] if how == "named" else [layer.parameters() for layer in model]
    optimizers = [torch.optim.Adam(group, 0.01) for group in groups]
    if how == "compiled":
        model = torch.compile(model, backend="eager")
    if how == "compiled step":
        optimizers[2].step = torch.compile(optimizers[2].step, backend="eager")
    if how != "not composed":
        compose_embeddings(
            (table.weight, head.weight) if how == "weights" else (table, head), tokenizer, optimizers
        )
    if how == "bfloat16":
        model.bfloat16()
    train(model, optimizers, rows)
    return head.weight.detach().float() - before


@pytest.mark.parametrize(
    "how", ["named", "weights", "compiled", "bfloat16", pytest.param("compiled step", marks=pytest.mark.slow)]
)
def test_a_plain_model_is_composed_however_it_is_trained(tokenizer, rows, how):
    usual, other, without = (composed_head(tokenizer, rows, each) for each in ("usual", how, "not composed"))
    assert (other - usual).norm() < (without - usual).norm() * (0.1 if how == "bfloat16" else 1e-4)


@pytest.mark.parametrize("how", ["another optimizer", "closure"])
def test_training_that_would_skip_the_parts_is_stopped(tokenizer, rows, how):
    import torch

    from ion_engine.pretraining import compose_embeddings

    model = plain(len(tokenizer))
    told, other = (torch.optim.Adam(model.parameters()) for _ in range(2))
    compose_embeddings((model[0], model[2]), tokenizer, told)
    with pytest.raises(IonError, match="without their parts"):
        if how == "another optimizer":
            train(model, [other], rows)
        for _ in range(2):
            told.step(lambda: loss_of(model, rows).backward())
            model.zero_grad()


_PROCESS = """
import sys, torch, torch.distributed as distributed, ion_engine
from ion_engine.pretraining import compose_embeddings, start_at_frequencies
from tests.engine.models.test_pretraining import plain, train

rank, folder = int(sys.argv[1]), sys.argv[2]
distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
tokenizer, rows = ion_engine.load(sys.argv[3]), torch.load(f"{folder}/rows")[rank::2]
model = plain(len(tokenizer))
wrapped, optimizer = torch.nn.parallel.DistributedDataParallel(model), torch.optim.Adam(model.parameters())
torch.manual_seed(rank)
start_at_frequencies((model[0], model[2]), rows, forward=wrapped)
compose_embeddings((model[0], model[2]), tokenizer, optimizer)
train(wrapped, [optimizer], rows)
assert len(optimizer.state) == 5
torch.save(model.state_dict(), f"{folder}/{rank}")
"""


@pytest.mark.slow
def test_distributed_processes_keep_the_same_weights(tokenizer_file, rows, tmp_path):
    import torch

    torch.save(rows, tmp_path / "rows")
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    commands = [[sys.executable, "-c", _PROCESS, rank, tmp_path, tokenizer_file] for rank in "01"]
    assert [each.wait(300) for each in [subprocess.Popen(one, env=loopback) for one in commands]] == [0, 0]
    torch.testing.assert_close(torch.load(tmp_path / "0"), torch.load(tmp_path / "1"), atol=0, rtol=0)


@pytest.mark.parametrize("tied", [False, True])
def test_a_composed_run_resumes_from_a_stock_checkpoint(tokenizer, rows, tied, tmp_path):
    import torch
    from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

    from ion_engine.pretraining import compose_embeddings

    def trained(folder, checkpoint=None, composed=True):
        model = llama(len(tokenizer), tied)
        optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
        if composed:
            compose_embeddings(model, tokenizer, optimizer)
        settings = TrainingArguments(
            tmp_path / folder, max_steps=4, save_steps=2, report_to="none", use_cpu=True
        )
        data = [{"input_ids": row, "labels": row} for row in rows]
        Trainer(model, settings, train_dataset=data, optimizers=(optimizer, None)).train(checkpoint)
        return model.lm_head.weight

    whole = trained("whole")
    assert not torch.allclose(whole, trained("plain", composed=False))
    assert torch.allclose(whole, trained("resumed", str(tmp_path / "whole/checkpoint-2")), atol=1e-6)
    loaded, notes = AutoModelForCausalLM.from_pretrained(
        tmp_path / "whole/checkpoint-4", output_loading_info=True
    )
    assert not any(notes.values())
    assert torch.equal(loaded.lm_head.weight, whole)


def test_the_state_of_a_composed_optimizer_is_a_stock_one(tokenizer, rows):
    """nanochat's chat stage loads the base's into an optimizer that does not compose."""
    import torch

    from ion_engine.pretraining import compose_embeddings

    def trained(state, composed):
        model = plain(len(tokenizer))
        optimizer = torch.optim.Adam(model.named_parameters(), 0.01)
        if composed:
            compose_embeddings((model[0], model[2]), tokenizer, optimizer)
        if state:
            optimizer.load_state_dict(deepcopy(state))
        train(model, [optimizer], rows)
        return optimizer

    def steps(optimizer):
        return [int(optimizer.state[each]["step"]) for each in optimizer.param_groups[0]["params"]]

    composed, stock = trained(None, True).state_dict(), trained(None, False).state_dict()
    assert composed["param_groups"] == stock["param_groups"]
    assert steps(trained(composed, False)) == [6, 6, 6]
    assert steps(trained(composed, True)) == [6, 6, 6, 6, 6]
    assert steps(trained(stock, True)) == [6, 6, 6, 3, 3]
    # Earlier releases saved the parts as two more parameters of the group.
    composed["param_groups"][0]["params"] += [3, 4]
    composed["state"] |= {3: composed.pop("ion_parts.0.3"), 4: composed.pop("ion_parts.0.4")}
    assert steps(trained(composed, True)) == [6, 6, 6, 6, 6]


def test_bad_arguments_are_named(tokenizer):
    import torch

    from ion_engine.pretraining import compose_embeddings, start_at_frequencies

    model = llama(len(tokenizer))
    with pytest.raises(IonError, match="does not train"):
        compose_embeddings(model, tokenizer, torch.optim.Adam(model.model.layers.parameters()))
    with pytest.raises(IonError, match="the model only 300"):
        compose_embeddings(llama(300), tokenizer, torch.optim.Adam(model.parameters()))
    for ids in ([], [-1], [len(tokenizer)]):
        with pytest.raises(IonError, match="ids from 0"):
            start_at_frequencies(model, ids)
    with pytest.raises(IonError, match=r"\(table, head\)"):
        start_at_frequencies(plain(10), [1])
    optimizer = torch.optim.Adam(model.parameters())
    compose_embeddings(torch.compile(model, backend="eager"), tokenizer, optimizer)
    with pytest.raises(IonError, match="already"):
        compose_embeddings(model, tokenizer, optimizer)
    with pytest.raises(IonError, match="does not train"):
        compose_embeddings(model.requires_grad_(False), tokenizer, torch.optim.Adam(model.parameters()))
    with pytest.raises(IonError, match="meta device"):
        start_at_frequencies(model.to("meta"), [1])
