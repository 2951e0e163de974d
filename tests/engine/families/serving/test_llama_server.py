import pytest

from ion_engine import split_prompt
from ion_engine.export import export
from tests.engine.export.llamas import random_llama
from tests.engine.export.test_programs import llama_server
from tests.engine.support.byte_tokens import of_strings

pytestmark = pytest.mark.programs


def test_both_grammars_make_the_server_finish_the_phrase(tmp_path):
    pytest.importorskip("torch")
    tokenizer = of_strings(" looked", " at", " looked at the", " at one", '"a\\\n[é龘]', " of", " of the")
    random_llama(tokenizer).save_pretrained(tmp_path / "model")
    export(tokenizer, tmp_path / "m.gguf", to="gguf", model=tmp_path / "model", inexact=True)
    # The server refuses to return the broken characters that a random model would write.
    rare = [
        [id, -50] for id, piece in enumerate(tokenizer.vocabulary.pieces) if piece[:1] >= b"\x80" or not piece
    ]
    options = {"n_predict": 14, "return_tokens": True, "seed": 1, "logit_bias": rare}
    with llama_server(tmp_path / "m.gguf") as post:
        for text in ("He looked at", 'say "a\\\n[é龘', "one of the", "one o", "one ", "Done."):
            prompt = split_prompt(tokenizer, text)
            for grammar in (prompt.grammar, prompt.token_grammar):
                ids = post("/completion", prompt=[3, *prompt.ids], grammar=grammar, **options)["tokens"]
                written = tokenizer.decode(prompt.ids + ids)
                assert written.startswith(text) and written != text
            assert all(id in prompt.allowed(ids[:count]) for count, id in enumerate(ids))
