"""The tokens of a tokenizer (`table`), their written names (`names`) and the file (`file`)."""
