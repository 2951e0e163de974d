"""Tokenizers that others have published: a vocab.json with its merges.txt, and the config."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ion_engine.families import BPETokenizer, vocabulary_files
from ion_engine.families.fast import FastTokenizer, PublishedTokenizer, fast_tokenizer
from ion_engine.families.recipes import END_OF_WORD
from ion_engine.families.vocabulary_files import ADDED_FILE, MERGES_FILE
from ion_engine.interface import pretrained
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.byte_level import spell
from ion_engine.runtime.errors import IonError

_CUSTOMARY_SPECIALS = ("<|endoftext|>", "<s>", "</s>", "<pad>", "<unk>", "<mask>", "<bos>", "<eos>")
# Tokenizer classes and model types that split text by GPT-2's rule. The first also add <s> and </s>.
_LIKE_ROBERTA = ("roberta", "bart", "longformer")
_LIKE_GPT2 = (*_LIKE_ROBERTA, "gpt2", "gptj", "gpt_neo", "codegen", "")


def from_vocabulary_files(vocab_file: Path) -> BaseTokenizer:
    """The two files do not say how text is split, so that is taken from the files beside them.

    With nothing there, bytes are split as in GPT-2, and a vocabulary with `</w>` as in `BPETokenizer`.
    """
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

    config = pretrained.read_config(vocab_file.parent)
    if config.get("tokenizer_class") == "BPETokenizer":
        return BPETokenizer.from_pretrained(vocab_file)
    vocab = pretrained.read_json(vocab_file)
    if whole := _tokenizer_beside(vocab_file, vocab):
        return whole
    byte_level = spell(b" ") in vocab
    if byte_level == any(token.endswith(END_OF_WORD) for token in vocab):
        raise IonError(f"{vocab_file} does not show how it splits text: use the model's tokenizer.json.")
    if not byte_level:
        return BPETokenizer.from_pretrained(vocab_file, lowercase=not any(map(str.isupper, vocab)))
    kind = str(config.get("tokenizer_class") or pretrained.model_type_in(vocab_file.parent) or "")
    if (rule := kind.partition("Tokenizer")[0].lower()) not in _LIKE_GPT2:
        raise IonError(
            f"{vocab_file} does not show how {kind:.40} splits text: use the model's tokenizer.json."
        )
    merges = vocabulary_files.read_merges(vocab_file.with_name(MERGES_FILE))
    backend = Tokenizer(models.BPE(vocab, vocabulary_files.checked_merges(vocab, merges)))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=config.get("add_prefix_space") is True)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens([token for token in _CUSTOMARY_SPECIALS if token in vocab])
    if rule in _LIKE_ROBERTA and {"<s>", "</s>"} <= vocab.keys():
        backend.post_processor = processors.RobertaProcessing(("</s>", vocab["</s>"]), ("<s>", vocab["<s>"]))

    plain = pretrained.read_object(vocab_file.with_name(ADDED_FILE))
    _add_tokens(backend, config, plain, str(vocab_file.parent), 0)
    return PublishedTokenizer(backend.to_str().encode(), str(vocab_file))


def _tokenizer_beside(vocab_file: Path, vocab: dict[str, Any]) -> FastTokenizer | None:
    """The tokenizer.json in the same folder, if it has this vocabulary."""
    file = vocab_file.with_name(pretrained.TOKENIZER_FILE)
    with suppress(OSError, IonError):
        whole = fast_tokenizer(file.read_bytes(), pretrained.read_json(file), str(file))
        if vocab.items() <= whole.get_vocab().items():
            return whole
    return None


def with_config(tokenizer: Any, config: dict[str, Any]) -> FastTokenizer:
    """`tokenizer` under its tokenizer_config.json, which may list tokens that its tokenizer.json lacks."""
    listed = config.get("added_tokens_decoder")
    if isinstance(listed, dict) and str(len(tokenizer)) in listed:
        backend = tokenizer.parsed()
        _add_tokens(backend, config, {}, tokenizer.name, len(tokenizer))
        tokenizer = tokenizer.with_document(backend.to_str().encode())
    tokenizer.published_config = config
    pretrained.configure(tokenizer, config)
    return tokenizer


def _add_tokens(backend: Any, config: dict[str, Any], plain: dict[str, Any], name: str, first: int) -> None:
    """Add the tokens from id `first` that the config lists with their flags, and those in `plain`."""
    from tokenizers import AddedToken

    try:
        added = {id: {"content": token} for token, id in plain.items()}
        added |= {int(id): entry for id, entry in config.get("added_tokens_decoder", {}).items()}
        added = {id: entry for id, entry in sorted(added.items()) if id >= first}
        flags = pretrained.added_token("")
        backend.add_tokens(
            [AddedToken(**{k: entry[k] for k in flags if k in entry}) for entry in added.values()]
        )
        in_place = all(backend.token_to_id(entry["content"]) == id for id, entry in added.items())
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise IonError(f"Cannot read the added tokens of {name}: {error}.") from error
    if not in_place:
        raise IonError(f"The added tokens of {name} do not follow on from its vocabulary.")
