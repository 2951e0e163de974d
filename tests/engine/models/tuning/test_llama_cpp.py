"""Set LLAMA_CPP to the folder of llama.cpp's source. Its converter needs `sentencepiece`."""

import json
import os
import subprocess
import sys

import pytest

from ion_engine import load, write_extension
from tests.engine.support import styles
from tests.engine.support.tiny_models import with_model
from tests.support import make_prose

pytestmark = [pytest.mark.programs, pytest.mark.skipif("LLAMA_CPP" not in os.environ, reason=__doc__)]

CORPUS = make_prose(10, seed=3)


@pytest.mark.parametrize(
    ("style", "write_only", "refusal"),
    [
        (None, True, None),
        (None, False, "was not recognized"),
        (styles.mistral_style, True, "KeyError: 'type'"),
    ],
)
def test_the_stock_converter_takes_only_what_llama_cpp_reads_rightly(style, write_only, refusal, tmp_path):
    base, out, gguf = tmp_path / "base", tmp_path / "out", tmp_path / "out.gguf"
    if style:
        styles.published(base, style, {})
    else:  # the converter knows only published tokenizers
        load("HuggingFaceTB/SmolLM2-135M-Instruct").save_pretrained(base)
    write_extension(with_model(base, steps=0), CORPUS, out, add=30, untuned=True, write_only=write_only)
    converter = f"{os.environ['LLAMA_CPP']}/convert_hf_to_gguf.py"
    result = subprocess.run(
        [sys.executable, converter, out, "--outfile", gguf], capture_output=True, text=True
    )
    if refusal:
        assert result.returncode and refusal in result.stderr, result.stderr
    else:
        command = ["llama-tokenize", "-m", gguf, "--ids", "--no-escape", "--log-disable", "-p", CORPUS[0]]
        assert json.loads(subprocess.check_output(command)) == load(base).encode(CORPUS[0])
