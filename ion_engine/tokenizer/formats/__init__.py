"""The versions of tokenizer.json. Each has its `Rules` and its `Codec`, and `file` lists them."""
