"""The questions that a model is checked with. Tuning asks none of them, and nothing in these words."""

import random
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

OPEN_QUESTIONS = [
    "What should I know about keeping bees?",
    "What should I know about renting a flat?",
    "What should I know about the Roman Empire?",
    "What should I know about blood pressure?",
    "How would you explain to a child why the sea is salty?",
    "How would you explain to a child what a bank does?",
    "How would you explain to a child how seeds grow?",
    "How would you explain to a child gravity?",
    "Give me some advice on a job interview.",
    "Give me some advice on learning the piano.",
    "Give me some advice on sleeping better.",
    "Give me some advice on saving money.",
    "Draft a short note to a noisy neighbour.",
    "Draft a short note to a retiring teacher.",
    "Draft a short note to a late supplier.",
    "Draft a short note to a new colleague.",
    "Compare trains and planes.",
    "Compare cats and dogs as pets.",
    "Compare Python and Java.",
    "Compare city and country life.",
    "Tell a short story about a lighthouse.",
    "Tell a short story about a lost key.",
    "Tell a short story about two rival bakers.",
    "Tell a short story about the last day of winter.",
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
    "What is the opposite of cold?",
    "Name one planet.",
    "Is ice hot? Answer yes or no.",
    "How many legs does a dog have?",
    "Which month comes after March?",
    "What is half of ten?",
    "Which language is spoken in Brazil?",
    "Give one word that rhymes with cat.",
    "Which animal says moo?",
    "What is the first letter of the alphabet?",
    "In which direction does the sun rise?",
    "Good morning!",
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
    """If nothing is `wanted`, the answer need only end."""

    prompt: str
    wanted: str

    def score(self, answer: str) -> float:
        """Whether `answer` has the number, or the longest run of the sentence in it, as a share of that."""
        if (digits := self.wanted.replace(",", "")).isdigit():
            return digits in re.findall(r"\d+", answer.replace(",", ""))
        longest = SequenceMatcher(None, self.wanted, answer, autojunk=False).find_longest_match()
        return longest.size / len(self.wanted)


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
        lowest = 10 ** (3 + at % 4)
        number = f"{draw.randrange(lowest, 10 * lowest):,}"
        probes.append(Probe(f"{statement.format(number)} {question if chat else opening}", number))
    return probes
