"""What docs/export.md says of words in stock `transformers`."""

import re
from pathlib import Path

import pytest

from ion_engine import build

PAGE = Path(__file__).parents[3] / "docs/export.md"


@pytest.mark.training
def test_the_example_bans_a_word_inside_phrases(prose, tmp_path, monkeypatch):
    import torch
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    monkeypatch.chdir(tmp_path)
    build(prose, 800).save_pretrained("exported")
    stock = AutoTokenizer.from_pretrained("exported")
    encoded = stock(prose[0])
    assert encoded.word_ids() == list(range(len(encoded.input_ids)))

    # A model that likes nothing better than the tokens that hold the word.
    model = GPT2LMHeadModel(GPT2Config(vocab_size=len(stock), n_embd=8, n_layer=1, n_head=1)).eval()
    model.lm_head = torch.nn.Linear(8, len(stock))
    model.lm_head.bias.data = torch.tensor(
        [99.0 * ("river" in stock.decode(id).split()) for id in range(len(stock))]
    )
    names = {"model": model}
    exec(re.search(r"```python\n([^`]*bad_words_ids[^`]*)```", PAGE.read_text("utf-8"))[1], names)
    assert "river" not in stock.decode(names["output"][0]).split()

    usual = stock(["river", " river"]).input_ids
    output = model.generate(**names["prompt"], bad_words_ids=usual, max_new_tokens=5)
    assert "river" in stock.decode(output[0]).split()
