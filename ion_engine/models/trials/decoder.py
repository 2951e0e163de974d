"""The trial's model, which has nanochat's shape."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ion_engine.interface.pretrained import MODEL_FILE, write_object
from ion_engine.models.trials.budget import TrialBudget

LOGIT_CAP = 15.0
NORM_EPSILON = 1e-6
ROTARY_BASE = 10_000.0
# What `transformers` calls each layer. It has three in place of `attend`.
_STOCK_NAMES = {
    "table": ["model.embed_tokens"],
    "attend": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "attended": ["self_attn.o_proj"],
    "up": ["mlp.fc1"],
    "down": ["mlp.fc2"],
    "head": ["lm_head"],
}


def normed(hidden: Tensor) -> Tensor:
    return functional.rms_norm(hidden, hidden.shape[-1:], eps=NORM_EPSILON)


def capped(logits: Tensor) -> Tensor:
    return LOGIT_CAP * (logits.float() / LOGIT_CAP).tanh_()


class Block(nn.Module):
    """`attend` projects to queries, keys and values at once, and `attended` is attention's output layer."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attend, self.attended = nn.Linear(width, 3 * width, False), nn.Linear(width, width, False)
        self.up, self.down = nn.Linear(width, 4 * width, False), nn.Linear(4 * width, width, False)
        for input_layer, output_layer in ((self.attend, self.attended), (self.up, self.down)):
            nn.init.normal_(input_layer.weight, std=width**-0.5)
            nn.init.zeros_(output_layer.weight)

    def forward(self, hidden: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        heads = self.attend(normed(hidden)).unflatten(2, (3 * self.heads, -1)).transpose(1, 2)
        queries_and_keys, values = heads.split(2 * self.heads, 1)
        first, second = normed(queries_and_keys).chunk(2, 3)
        rotated = torch.cat([first * cos + second * sin, second * cos - first * sin], 3)
        queries, keys = rotated.to(values.dtype).chunk(2, 1)
        hidden = hidden + self.attended(_attention(queries, keys, values).transpose(1, 2).flatten(2))
        active = self.up(normed(hidden)).relu()
        return hidden + self.down(active * active)


def _attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    if queries.device.type != "cpu":
        return functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    # On a CPU, that function's backward pass takes longer than all the rest of a small block.
    length, width = queries.shape[2:]
    future = torch.full((length, length), -torch.inf, dtype=queries.dtype).triu(1)
    return (queries * width**-0.5 @ keys.mT + future).softmax(3) @ values


class Decoder(nn.Module):
    run_block = staticmethod(Block.forward)  # which training may replace by its compiled form

    def __init__(self, size: int, budget: TrialBudget) -> None:
        super().__init__()
        self.budget, width, heads = budget, budget.width, budget.heads
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(budget.depth))
        self.table, self.head = nn.Embedding(size, width), nn.Linear(width, size, False)
        nn.init.normal_(self.head.weight, std=0.001)
        frequencies = ROTARY_BASE ** -torch.arange(0, 1, 2 * heads / width)
        angles = torch.arange(budget.context)[:, None] * frequencies
        self.register_buffer("rotary", torch.stack([angles.cos(), angles.sin()]), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.table.weight.device

    def states(self, ids: Tensor) -> Tensor:
        hidden = normed(self.table(ids))
        run_block = self.run_block if torch.is_grad_enabled() else Block.forward  # scoring has many shapes
        for block in self.blocks:
            hidden = run_block(block, hidden, *self.rotary[:, : ids.shape[1]])
        return normed(hidden)

    def forward(self, ids: Tensor) -> Tensor:
        return capped(self.head(self.states(ids)))

    def save_pretrained(self, folder: Path, separator: int) -> None:
        """Write it as a stock `NanoChatForCausalLM` of `transformers`."""
        from safetensors.torch import save

        tensors = {}
        for name, weight in self.state_dict().items():
            *block, layer, _ = name.replace("blocks", "model.layers").split(".")
            parts = _STOCK_NAMES[layer]
            for part, rows in zip(parts, weight.chunk(len(parts)), strict=True):
                tensors[".".join([*block, part, "weight"])] = rows.cpu().clone()
        config = {
            "architectures": ["NanoChatForCausalLM"],
            "model_type": "nanochat",
            "dtype": "float32",
            "vocab_size": len(self.table.weight),
            "hidden_size": self.budget.width,
            "intermediate_size": 4 * self.budget.width,
            "num_hidden_layers": self.budget.depth,
            "num_attention_heads": self.budget.heads,
            "max_position_embeddings": self.budget.context,
            "rope_parameters": {"rope_type": "default", "rope_theta": ROTARY_BASE},
            "rms_norm_eps": NORM_EPSILON,
            "final_logit_softcapping": LOGIT_CAP,
            "tie_word_embeddings": False,
            **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), separator),
        }
        (folder / "model.safetensors").write_bytes(save(tensors, {"format": "pt"}))
        write_object(folder / MODEL_FILE, config)
