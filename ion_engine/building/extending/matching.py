"""A tokenizer.json in which new phrases are single tokens, and all other text is split as before.

A first pre-tokenizer stage cuts out the longest phrase that starts and ends where the base's words do. The
base's own stages then leave a piece alone if it is a phrase, and `ignore_merges` finds it in the vocabulary.
Added tokens would be simpler, but they also match inside words: ` of the` in ` of theory`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

from ion_engine.building.extending.headers import frames_of
from ion_engine.building.extending.published import SPACE_MARK, PublishedBPE, unsupported
from ion_engine.tokenizer.formats.patterns import Choice, longest_of
from ion_engine.tokenizer.formats.stock import escape, split

# Unlike \A and \z, these mean the same in JavaScript.
_START, _END = r"(?<![\s\S])", r"(?![\s\S])"
_GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_PUNCTUATION = r"[\p{P}!-/:-@\[-`{-~]"

# Each kind of neighbouring text, with samples of it. A phrase may not match next to a kind if the base would
# join a sample to its first or last word: ` of` + `a` is one word, and ` of` + `.` is two.
_CHARACTERS = {r"\p{L}": "as", r"\p{N}": "1", r"[^\s\p{L}\p{N}]": "."}
_BEFORE = _CHARACTERS | {r"[^\S\r\n]": " ", r"[\r\n]": "\n"}
_AFTER = _CHARACTERS | {
    r"[^\S\r\n]\S": [" a"],
    r"[^\S\r\n](?!\S)": ["  a"],
    r"[\r\n]\S": ["\na"],
    r"[\r\n](?!\S)": ["\n\na"],
}


class Matching:
    """Writes `base` with any beginning of `phrases`, which take the ids from `first_id` in order."""

    def __init__(self, base: PublishedBPE, phrases: Sequence[str], first_id: int) -> None:
        self.base, self.phrases, self.first_id = base, phrases, first_id
        self._frames = frames_of(base.tokenizer)
        self._edges = {phrase: self._edges_of(phrase) for phrase in phrases}
        self._unmerged = self._cuts_of_unmerged_tokens()

    def document(self, count: int | None = None) -> bytes:
        phrases = self.phrases[:count]
        entries = {self.base.name_of(phrase): id for id, phrase in enumerate(phrases, self.first_id)}
        return self.base.file(entries, [*self._stages(phrases), *self._unmerged])

    def _as_seen(self, text: str) -> str:
        """`text` as the first stage gets it. A Llama-style BPE has put ▁ for each space by then."""
        return text if self.base.byte_level else self.base.name_of(text)

    def _edges_of(self, phrase: str) -> tuple[str, str]:
        """The conditions on the text before and after `phrase`."""

        def joins(left: str, right: str) -> bool:
            return all(end != len(left) for _, (_, end) in self.base.words(left + right))

        before = [kind for kind, samples in _BEFORE.items() if any(joins(s, phrase) for s in samples)]
        after = [kind for kind, samples in _AFTER.items() if any(joins(phrase, s) for s in samples)]
        if not self.base.byte_level:
            before, after = ([_with_marks(kind) for kind in kinds] for kinds in (before, after))
        before += [escape(self._as_seen(text)) or _START for text in sorted(self._frames.before(phrase))]
        after += [escape(self._as_seen(text)) or _END for text in sorted(self._frames.after(phrase))]
        behind = "".join(r"(?<=[\s\S])" if kind == _START else f"(?<!{kind})" for kind in before)
        return behind, f"(?!{'|'.join(after)})" if after else ""

    def _stages(self, phrases: Sequence[str]) -> list[dict[str, Any]]:
        base = self.base
        texts = {phrase: self._as_seen(phrase) for phrase in phrases}
        groups: dict[str, dict[str, str]] = defaultdict(dict)
        for phrase, text in texts.items():
            before, after = self._edges[phrase]
            groups[before][text] = after
        cut = split("|".join(before + _longest(group) for before, group in groups.items()))

        def split_unless_phrase(regex: str, **options: Any) -> dict[str, Any]:
            """A stage that splits by `regex`, but leaves a piece whole if it is a phrase."""
            return split(f"{_START}{_longest(dict.fromkeys(texts.values(), ''))}{_END}|{regex}") | options

        stages = [cut]
        for stage in base.stages:
            match stage:
                case {"type": "ByteLevel"}:
                    if stage["use_regex"]:
                        stages.append(split_unless_phrase(_GPT2_WORDS))
                    stages.append(stage | {"use_regex": False})
                    texts = {phrase: base.name_of(phrase) for phrase in phrases}
                case {"type": "Metaspace", "replacement": "▁"} if not base.byte_level:
                    stages.insert(0, stage | {"split": False})  # later, it would put a mark before each piece
                    if stage["split"]:
                        stages.append(split_unless_phrase(SPACE_MARK, behavior="MergedWithNext"))
                case {"type": "Digits", "individual_digits": individual}:
                    stages.append(split_unless_phrase(r"\p{N}" if individual else r"\p{N}+"))
                case {"type": "Punctuation", "behavior": behavior} if behavior != "Removed":
                    stages.append(split_unless_phrase(_PUNCTUATION, behavior=behavior))
                case {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert} if (
                    behavior != "Removed" or invert
                ):
                    regex = pattern.get("Regex") or escape(pattern["String"])
                    stages.append(split_unless_phrase(f"(?:{regex})", behavior=behavior, invert=invert))
                case _:
                    raise unsupported(
                        base.name, f"has a {stage['type']} pre-tokenizer, which ion cannot follow"
                    )
        return stages

    def _cuts_of_unmerged_tokens(self) -> list[dict[str, Any]]:
        """`ignore_merges` would also find the tokens that merges never make: the text `<0x41>` would be `A`.

        So a last stage cuts such a piece in two, where its old tokens meet.
        """
        tokenize = self.base.backend.model.tokenize
        unmerged = {name: parts for name in self.base.vocabulary if len(parts := tokenize(name)) > 1}
        rests: dict[str, list[str]] = defaultdict(list)
        for name, parts in unmerged.items():
            ends = (len(name.encode()[: part.offsets[1]].decode(errors="ignore")) for part in parts[:-1])
            halves = [(name[:end], name[end:]) for end in ends if 0 < end < len(name)]
            if halves:
                first, rest = min(halves, key=lambda pair: pair[0] in unmerged or pair[1] in unmerged)
                rests[first].append(rest)
        endings = {first: f"(?={_longest(dict.fromkeys(each, ''))}{_END})" for first, each in rests.items()}
        return [split(_START + _longest(endings))] if endings else []


def _with_marks(condition: str) -> str:
    """`condition` for text in which ▁ stands for a space."""
    condition = condition.replace(r"[^\s", rf"[^{SPACE_MARK}\s").replace(r"[^\S\r\n]", rf"[{SPACE_MARK}\t]")
    return condition.replace(r"\S", rf"[^{SPACE_MARK}\s]")


def _longest(endings: Mapping[str, str]) -> str:
    """A regex for the longest key whose condition holds after it."""
    return longest_of(starmap(Choice, endings.items()))
