"""The figures of docs/inference.md. TEXT is held-out prose, in any form that ion reads.

python benchmarks/inference.py last-word MODEL TEXT     accuracy with each way to score
python benchmarks/inference.py server MODEL TEXT        llama-server on 127.0.0.1, against `complete`
python benchmarks/inference.py harness MODEL TEXT       CPU time of `--model ion` and `--model hf`
python benchmarks/inference.py bpe MODEL TEXT           how exact a published tokenizer is
"""

import argparse
import json
import re
import time
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from os.path import commonprefix
from random import Random
from types import SimpleNamespace

import numpy as np

from ion_engine import Corpus, split_continuation, split_prompt
from ion_engine.inference import Score, TextModel
from ion_engine.models.covers import weights
from ion_engine.models.predicting import Tree

CHOICES = 4
LAST_WORD = r" [a-z]+(?=[.!?])"
ANY_WORD = r"(?<=[a-z]) [a-z]+\b"
SIX_WORDS = r"(?<=[a-z])(?: [a-z]+){6}\b"


def passages(source: str, pattern: str, count: int, characters: int = 200) -> list[tuple[str, str]]:
    """Matches of `pattern`, drawn evenly, each after the whole words in the `characters` before it."""
    text = "\n".join(Corpus(source))
    matches = Random(0).sample(list(re.compile(pattern).finditer(text, characters)), count)
    return [(text[each.start() - characters : each.start()].split(None, 1)[1], each[0]) for each in matches]


def with_choices(items: list[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    """The true continuation is first. The others are those of other passages."""
    answers = [answer for _, answer in items] * 2
    return [
        (context, list(dict.fromkeys(answers[at : at + 40]))[:CHOICES])
        for at, (context, _) in enumerate(items)
    ]


def id_scores(model: TextModel, rows: list[tuple[list[int], list[int]]]) -> list[Score]:
    """For each row, the score of its second ids after its first, which all rows share."""
    given, runs = rows[0][0], [tuple(scored) for _, scored in rows]
    (logs,) = model._predictor.distributions([Tree(model.start + given, runs)])
    steps = [[(logs[run[:at]], id) for at, id in enumerate(run)] for run in runs]
    return [
        Score(sum(each[id].item() for each, id in row), all(each.argmax() == id for each, id in row))
        for row in steps
    ]


def last_word(model: TextModel, arguments: argparse.Namespace) -> None:
    encode = model.tokenizer.encode

    def plain(context: str, words: list[str]) -> list[Score]:
        """As `--model hf`: the ids of the whole text, past as many as the context has."""
        given = encode(context)
        return id_scores(model, [(given, encode(context + word)[len(given) :]) for word in words])

    def split(context: str, words: list[str]) -> list[Score]:
        """All choices from the earliest of their cuts."""
        cuts = [split_continuation(model.tokenizer, context, word) for word in words]
        shared = commonprefix([given for given, _ in cuts])  # noqa: RUF071 (ids are meant)
        return id_scores(model, [(shared, (given + scored)[len(shared) :]) for given, scored in cuts])

    def exact(context: str, words: list[str], whole_words: bool = False) -> list[Score]:
        return model.scores(((context, word) for word in words), whole_words=whole_words)

    items = with_choices(passages(arguments.text, LAST_WORD, arguments.items))
    swallowed = np.mean([len(encode(context + each[0])) <= len(encode(context)) for context, each in items])
    print(f"the true word adds no id in {swallowed:.1%} of the passages")
    ways = {
        "plain": plain,
        "split": split,
        "TextModel": exact,
        "whole words": partial(exact, whole_words=True),
    }
    for way, score in ways.items():
        logs, greedy = np.array([score(*item) for item in items]).transpose(2, 0, 1)
        right = logs[:, 0] > logs[:, 1:].max(1)
        print(f"{way}: picked {right.mean():.1%} ± {right.std() / len(right) ** 0.5:.1%},", end=" ")
        print(f"greedy {greedy[:, 0].mean():.1%}, perplexity {np.exp(-logs[:, 0].mean()):,.0f}", flush=True)


def server(model: TextModel, arguments: argparse.Namespace) -> None:
    def served(ids: list[int], **options: str) -> str:
        body = {"prompt": model.start + ids, "n_predict": 12, "temperature": 0, **options}
        with closing(HTTPConnection("127.0.0.1", arguments.port)) as connection:
            connection.request("POST", "/completion", json.dumps(body))
            return json.load(connection.getresponse())["content"]

    def first_word(text: str) -> str:
        return re.match(r"\W*\w*", text)[0]

    for name, extra in {"at a word's end": 0, "inside a word": 3}.items():
        same = dict.fromkeys(["plain ids", "grammar", "token_grammar"], 0)
        for context, word in passages(arguments.text, ANY_WORD, arguments.items):
            text = context + word[:-1][:extra]
            prompt, wanted = (
                split_prompt(model.tokenizer, text),
                model.complete(text, temperature=0, max_tokens=6),
            )
            same["plain ids"] += first_word(served(model.tokenizer.encode(text))) == first_word(wanted)
            for way in ("grammar", "token_grammar"):
                written = served(prompt.ids, grammar=getattr(prompt, way))
                assert written.startswith(prompt.rest)
                same[way] += first_word(written.removeprefix(prompt.rest)) == first_word(wanted)
        print(name, {way: f"{count / arguments.items:.1%}" for way, count in same.items()}, flush=True)


def harness(model: TextModel, arguments: argparse.Namespace) -> None:
    from lm_eval.models.huggingface import HFLM

    from ion_engine.harness import IonLM

    backends = [each(model._predictor.model, batch_size=4) for each in (HFLM, IonLM)]
    phrases = with_choices(passages(arguments.text, SIX_WORDS, arguments.items))
    letters = [(context + "\nAnswer:", [" A", " B", " C", " D"]) for context, _ in phrases]
    for name, items in {"choices of six words": phrases, "choices of one letter": letters}.items():
        requests = [
            SimpleNamespace(args=(context, one), task_name=name) for context, each in items for one in each
        ]
        seconds, picks = [], []
        for backend in backends:
            start = time.process_time()
            scores = [score for score, _ in backend.loglikelihood(requests, disable_tqdm=True)]
            seconds.append(time.process_time() - start)
            picks.append(np.reshape(scores, (-1, CHOICES)).argmax(1))
        print(
            f"{name}: hf {seconds[0]:.1f} s, ion {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.2f} times;",
            end=" ",
        )
        print(f"the same pick in {(picks[0] == picks[1]).mean():.0%}", flush=True)


def bpe(model: TextModel, arguments: argparse.Namespace) -> None:
    """Cuts at every kind of place. A cover is surplus if encoding its own text gives other ids."""
    own, missed, surplus = model.tokenizer, 0, []
    for index, (context, more) in enumerate(passages(arguments.text, r"(?s).{60}", arguments.items * 50, 60)):
        prompt, ids = split_prompt(own, context), own.encode(context + more)
        after = ids[len(prompt.ids) :]
        covered = any(
            after[len(run)] in last
            for run, last in prompt._endings.items()
            if tuple(after[: len(run)]) == run
        )
        missed += ids[: len(prompt.ids)] != prompt.ids or (bool(prompt._endings) and not covered)
        if index < arguments.items and prompt._endings:
            plan = model._cover_set(context, [], False, False)
            (logs,) = model._predictor.distributions([model._tree(plan.shared, plan.runs)])
            shares = weights(plan.context, logs).softmax(0).numpy()
            covers = [[*plan.shared[-3:], *run, id] for run, last in plan.context.items() for id in last]
            heavy = np.flatnonzero(shares > 1e-8)
            again = [
                own.encode(own.decode(covers[at]))[-len(covers[at]) + 2 :] == covers[at][2:] for at in heavy
            ]
            surplus.append(1 - shares[heavy[again]].sum())
    print(f"the true encoding was no cover at {missed} of {arguments.items * 50:,} cuts")
    print(
        "share of surplus covers: median {:.2g}, 90th percentile {:.2g}, most {:.2g}".format(
            *np.quantile(surplus, [0.5, 0.9, 1])
        )
    )


if __name__ == "__main__":
    measures = {"last-word": last_word, "server": server, "harness": harness, "bpe": bpe}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model")
    parser.add_argument("text")
    parser.add_argument("--items", type=int, default=500)
    parser.add_argument("--port", type=int, default=8080)
    given = parser.parse_args()
    measures[given.measure](TextModel.from_pretrained(given.model), given)
