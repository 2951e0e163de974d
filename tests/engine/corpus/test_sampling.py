from ion_engine.corpus.sampling import even_sample
from ion_engine.runtime.events import Job, Notice

TEXTS = [f"{number:04}" for number in range(4000)]


def test_a_sample_has_its_size_and_comes_in_order_from_all_over():
    sample, read = even_sample(TEXTS, 4000, 10, Job())
    assert len(sample) == 1000 and sample == sorted(sample) and (read.documents, read.bytes) == (4000, 16_000)
    assert all(200 < sum(text[0] == thousand for text in sample) < 300 for thousand in "0123")


def test_copies_count_unless_the_sample_is_distinct():
    assert even_sample(TEXTS * 2, 10**6, 10, Job())[0] == TEXTS * 2
    assert even_sample(TEXTS * 2, 10**6, 10, Job(), distinct=True)[0] == TEXTS


def test_reading_stops_at_the_limit_and_says_so():
    seen = []
    assert even_sample(TEXTS, 10**6, 10, Job(seen.append), max_bytes=10)[0] == TEXTS[:3]
    assert isinstance(seen[-1], Notice)
