"""From a corpus to a tokenizer: sampling, discovery, selection. `extending` adds to a published one."""
