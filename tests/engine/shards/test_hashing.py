from hypothesis import example, given
from hypothesis import strategies as st

from ion_engine.corpus.batches import Batch
from ion_engine.corpus.split import PRIME
from ion_engine.shards.hashing import remainders

long_texts = st.builds(str.__mul__, st.text(max_size=30), st.integers(0, 300))


@given(st.lists(long_texts, min_size=1, max_size=5))
@example(["\U0010ffff" * 5000, "", "\0" * 3000, "a" * 1024, "a" * 1025])
def test_a_remainder_is_that_of_the_text_as_one_number(texts):
    assert remainders(Batch.of(texts)).tolist() == [int.from_bytes(t.encode(), "big") % PRIME for t in texts]


def test_multiples_of_the_prime_and_their_neighbours():
    for number in (times * PRIME + more for times in (1, 2, 256**1016, 7**3000) for more in (-1, 0, 1)):
        data = number.to_bytes(number.bit_length() // 8 + 1, "big")
        assert remainders(Batch.piece(data, False)).tolist() == [number % PRIME]
