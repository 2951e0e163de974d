"""The questions that a model is checked with. Tuning asks none of them, and nothing in these words."""

import random
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

OPEN_QUESTIONS = [
    f"{opening} {subject}{'?' if opening.startswith(('What', 'How')) else '.'}"
    for opening, subjects in {
        "What should I know about": "keeping bees; renting a flat; the Roman Empire; blood pressure",
        "How would you explain to a child": "why the sea is salty; what a bank does; how seeds grow; gravity",
        "Give me some advice on": "a job interview; learning the piano; sleeping better; saving money",
        "Draft a short note to": "a noisy neighbour; a retiring teacher; a late supplier; a new colleague",
        "Compare": "trains and planes; cats and dogs as pets; Python and Java; city and country life",
        "Tell a short story about": "a lighthouse; a lost key; two rival bakers; the last day of winter",
    }.items()
    for subject in subjects.split("; ")
]
SHORT_QUESTIONS = [
    "What is 12 + 15?",
    "What is the capital of France?",
    "Count from one to five.",
    "Which is larger, a horse or a mouse?",
    "Say hello in Spanish.",
    "How many days are in a week?",
    "What colour is a ripe banana?",
    "Thank you, that is all for today.",
]
# A statement, the question about it, and how a model that does not chat would go on.
_FACTS = [
    ("The warehouse holds {} crates of oil.", "How many crates does it hold?", "The number of crates is"),
    ("The firm made a profit of {} dollars last year.", "What was its profit?", "Its profit was"),
    ("The town has {} people, and lies on a river.", "How many people live there?", "Its population is"),
    ("Our ship sailed {} miles in the first quarter.", "How far did it sail?", "In all it sailed"),
    ("The bank said that it had sold {} shares.", "How many shares did it sell?", "It sold a total of"),
]
_sentence = re.compile(r"(?<![^\s])[A-Z][^.!?\n]{50,130}[.!?](?![^\s])")


class Probe(NamedTuple):
    prompt: str
    wanted: str

    def score(self, answer: str) -> float:
        """Whether `answer` has the number, or the longest run of the sentence in it, as a share of that."""
        if (digits := self.wanted.replace(",", "")).isdigit():
            return digits in re.findall(r"\d+", answer.replace(",", ""))
        return SequenceMatcher(None, self.wanted, answer, autojunk=False).find_longest_match().size / len(
            self.wanted
        )


def copying(texts: Sequence[str], count: int, chat: bool) -> list[Probe]:
    """The first sentences that `texts` have, at most two from each."""
    found = (sentence for text in texts for sentence in _sentence.findall(text)[:2])
    sentences = list(dict.fromkeys(" ".join(sentence.split()) for sentence in found))[:count]
    if chat:
        return [Probe(f"Repeat this sentence exactly: {sentence}", sentence) for sentence in sentences]
    cut = ((sentence, *sentence.partition(" ")) for sentence in sentences)
    return [Probe(f"{sentence}\n{sentence}\n{first}", rest) for sentence, first, _, rest in cut if rest]


def recall(count: int, chat: bool) -> list[Probe]:
    draw, probes = random.Random(0), []
    for at in range(count):
        statement, question, opening = _FACTS[at % len(_FACTS)]
        number = f"{draw.randrange(10 ** (digits := 3 + at % 4), 10 ** (digits + 1)):,}"
        probes.append(Probe(f"{statement.format(number)} {question if chat else opening}", number))
    return probes
