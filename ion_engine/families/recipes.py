"""What makes each family: how it cuts text into words, and which model then spells a word."""

from dataclasses import dataclass
from typing import Any, Literal

from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.runtime.errors import IonError
from ion_engine.tokenizer.formats import stock

UNKNOWN = "<unk>"
END_OF_WORD = "</w>"
CONTINUATION = "##"
SPACE_MARK = "▁"

# A saved family is known by its rule, so none may change.
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEADING = r"[^\r\n\p{L}\p{N}]?"
SUBWORD_RULE = (
    rf"{_LEADING}{_UPPER}*{_LOWER}+|{_LEADING}{_UPPER}+{_LOWER}*|[\p{{N}}]{{1,3}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LINE_RULE = r"[^\n]*\n+|[^\n]+"
_WORD_RULE = r"[\p{L}\p{M}\p{N}]+|\S"
_SPACED_RULE = r"'(?:[sdmt]|ll|ve|re)| ?[\p{L}\p{M}]+| ?[\p{N}]+| ?[^\s\p{L}\p{M}\p{N}]+|\s+(?!\S)|\s+"
# The first branch cuts a spelled special token in two, so that the look-up cannot find it.
_WHITESPACE_RULE = rf"(?={'|'.join(DEFAULT_SPECIALS)})<|\S+"


@dataclass(frozen=True)
class Recipe:
    """The matches of `rule` are the words; text between them is dropped.

    `spaces` says how a space reaches the model: as a byte, as itself, as `▁`, or not at all.
    """

    description: str
    rule: str
    model: Literal["BPE", "WordLevel", "WordPiece", "Unigram"]
    spaces: Literal["bytes", "kept", "marked", "dropped"]

    def pipeline(self) -> dict[str, Any]:
        """The stages around the model, as a Hugging Face tokenizer.json writes them."""
        split = stock.split(self.rule)
        stages: dict[str, Any] = {"normalizer": None, "pre_tokenizer": split, "decoder": {"type": "Fuse"}}
        if self.spaces == "bytes":
            stages["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, stock.BYTE_LEVEL]}
            stages["decoder"] = stock.BYTE_LEVEL
        elif self.spaces == "marked":
            mark = {"type": "Metaspace", "replacement": SPACE_MARK, "prepend_scheme": "never", "split": False}
            strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
            stages["normalizer"] = {"type": "Prepend", "prepend": " "}
            stages["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [split, mark]}
            stages["decoder"] = {"type": "Sequence", "decoders": [mark, {"type": "Fuse"}, strip]}
        elif self.spaces == "dropped":
            stages["pre_tokenizer"] = split | {"behavior": "Removed", "invert": True}
            stages["decoder"] = {
                "BPE": {"type": "BPEDecoder", "suffix": END_OF_WORD},
                "WordPiece": {"type": "WordPiece", "prefix": CONTINUATION, "cleanup": False},
            }.get(self.model)
        return stages


RECIPES = {
    "byte": Recipe("One token for each UTF-8 byte", r"[\s\S]{1,256}", "BPE", "bytes"),
    "character": Recipe("One token for each character", r"[\s\S]", "WordLevel", "kept"),
    "whitespace": Recipe("Whatever stands between spaces", _WHITESPACE_RULE, "WordLevel", "dropped"),
    "word": Recipe("Whole words and marks; the rest is <unk>", _WORD_RULE, "WordLevel", "dropped"),
    "regex": Recipe("The matches of a GPT-style pattern, spaces kept", _SPACED_RULE, "WordLevel", "kept"),
    "suffix-bpe": Recipe("BPE over characters, with </w> at a word's end", _WORD_RULE, "BPE", "dropped"),
    "bpe": Recipe("Byte-level BPE, as in GPT and Llama 3", SUBWORD_RULE, "BPE", "bytes"),
    "wordpiece": Recipe("Longest pieces first, with ## inside a word", _WORD_RULE, "WordPiece", "dropped"),
    "unigram": Recipe("The likeliest pieces, with ▁ for a space", _SPACED_RULE, "Unigram", "marked"),
    "superbpe": Recipe("Byte-level BPE that goes on to merge across words", LINE_RULE, "BPE", "bytes"),
}
FAMILIES = {name: recipe.description for name, recipe in RECIPES.items()}


def family_named(name: str) -> str:
    """The key in `FAMILIES` that `name` stands for."""
    key = name.strip().lower().replace("_", "-")
    if key not in RECIPES:
        raise IonError(f"There is no family {name!r}. Choose from {', '.join(RECIPES)}.")
    return key


def family_of(document: dict[str, Any]) -> str | None:
    """The family whose recipe a Hugging Face tokenizer.json follows, if any."""
    for name, recipe in RECIPES.items():
        has_stages = all(document.get(key) == stage for key, stage in recipe.pipeline().items())
        if has_stages and document.get("model", {}).get("type") == recipe.model:
            return name
    return None
