"""How many tokens are left to save: a lower bound for any vocabulary of a size, on a small text.

    python benchmarks/token_bound.py novels.train.jsonl.gz

The bound is Lagrangian. Give every token a price, and spread it over the token's occurrences. A vocabulary
of K tokens then pays at most K prices, so the cheapest path through the text with all tokens on offer, less
K prices, costs no more than any vocabulary's shortest encoding. That holds for every price and spread, and
the search only makes it tighter. The bound is for the text that was built on, and for tokens of up to
`LONGEST` bytes that occur `MIN_COUNT` times. It lets a token end anywhere, and encoding be a shortest path.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from ion_engine import Corpus, build, families
from ion_engine.building.discovery.trie import TrieBuilder
from ion_engine.runtime.text import byte_size, cut_at_lines, to_bytes

LONGEST = 255
MIN_COUNT = 4


def occurrences(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The candidates of 2, 3, ... bytes that start at byte `i` are `tokens[edges[i] : edges[i + 1]]`."""
    symbols = np.frombuffer(data, np.uint8).astype(np.int32) << 1
    symbols[-1] |= 1
    builder = TrieBuilder(symbols, MIN_COUNT, LONGEST, 2**30)
    with ThreadPoolExecutor(1) as pool:
        list(builder.levels(pool, lambda: None))
    trie, nodes = builder.trie(), builder.node_at
    edges = np.concatenate([[0], np.cumsum(trie.depth[nodes] - 1, dtype=np.int64)])
    tokens, starts = np.empty(edges[-1], np.int32), edges[:-1]
    while len(nodes := nodes[longer := trie.depth[nodes] > 1]):
        starts = starts[longer]
        tokens[starts + trie.depth[nodes] - 2] = nodes
        nodes = trie.parent[nodes]
    return edges, tokens


@numba.njit(cache=True, fastmath=True)
def cheapest(edges: np.ndarray, charges: np.ndarray) -> float:
    cost = np.zeros(len(edges))
    for at in range(len(edges) - 2, -1, -1):
        best = cost[at + 1]
        for edge in range(edges[at], edges[at + 1]):
            best = min(best, charges[edge] + cost[at + 2 + edge - edges[at]])
        cost[at] = best + 1
    return cost[0]


@numba.njit(cache=True, fastmath=True)
def usage(edges: np.ndarray, charges: np.ndarray, temperature: float) -> np.ndarray:
    """How likely each occurrence is to be on a path that is nearly the cheapest."""
    cost, shares, single = np.zeros(len(edges)), np.empty(len(charges)), np.empty(len(edges))
    for at in range(len(edges) - 2, -1, -1):
        best = cost[at + 1]
        for edge in range(edges[at], edges[at + 1]):
            shares[edge] = charges[edge] + cost[at + 2 + edge - edges[at]]
            best = min(best, shares[edge])
        total = single[at] = np.exp((best - cost[at + 1]) / temperature)
        for edge in range(edges[at], edges[at + 1]):
            shares[edge] = np.exp(max((best - shares[edge]) / temperature, -60))
            total += shares[edge]
        cost[at], single[at] = best + 1 - temperature * np.log(total), single[at] / total
        shares[edges[at] : edges[at + 1]] /= total
    reached = np.zeros(len(edges))
    reached[0] = 1
    for at in range(len(edges) - 1):
        reached[at + 1] += reached[at] * single[at]
        for edge in range(edges[at], edges[at + 1]):
            shares[edge] *= reached[at]
            reached[at + 2 + edge - edges[at]] += shares[edge]
    return shares


def lower_bound(data: bytes, size: int, steps: int) -> float:
    """The fewest tokens that `size` tokens of several bytes can take, beside all single bytes."""
    edges, tokens = occurrences(data)
    price, bound = len(data) / size / 30, 0.0
    spread = np.ones(len(tokens))
    for step in range(steps):
        spread /= np.bincount(tokens, spread)[tokens]
        bound = max(bound, cheapest(edges, price * spread) - size * price)
        temperature = 0.3 * 0.1 ** (step / steps)
        used = usage(edges, price * spread, temperature)
        price *= (used @ spread / size) ** 0.03
        spread *= np.exp(10 * temperature * used / (1 + price * spread))
        spread = np.maximum(spread, 1e-5 / price)  # or an unused occurrence could never come back
    return bound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--bytes", type=int, default=300_000, help="of the corpus, evenly spread")
    parser.add_argument("--vocab-size", type=int, default=1_000)
    parser.add_argument("--steps", type=int, default=600)
    options = parser.parse_args()
    passages = [passage for text in Corpus(options.corpus) for passage in cut_at_lines(text, 1_000)]
    text = "".join(passages[:: max(byte_size(passages) // options.bytes, 1)])
    bound = lower_bound(to_bytes(text), options.vocab_size - 260, options.steps)
    print(f"{byte_size([text]):,} bytes take at least {bound:,.0f} tokens")
    for name, tokenizer in {
        "ion": build([text], options.vocab_size),
        "ion, --phrase-weight 1": build([text], options.vocab_size, phrase_weight=1),
        "SuperBPE": families.train("superbpe", [text], options.vocab_size),
    }.items():
        count = len(tokenizer.encode(text))
        print(f"{name}: {count:,}, of which at most {1 - bound / count:.1%} can be saved")


if __name__ == "__main__":
    main()
