import json
import re
from functools import cache

import pytest
import tokenizers
from hypothesis import given, settings
from tokenizers import models, pre_tokenizers

from ion_engine import BPETokenizer, Cancelled, Corpus, IonError, events, extend, families, load
from ion_engine.building.extending.extension import CONVERTER_GUARD
from ion_engine.building.extending.matching import Matching
from ion_engine.building.extending.published import PublishedBPE
from ion_engine.building.extending.write_only import unread_parts, writer_of
from ion_engine.corpus import Conversation
from ion_engine.families.fast import encodable
from tests.engine.support import styles
from tests.support import HARD_TEXTS, make_prose, texts

STYLES = [
    styles.gpt2_style,
    styles.smol_style,
    styles.qwen_style,
    styles.falcon_style,
    styles.llama_style,
    styles.mistral_style,
]
CORPUS = [*make_prose(20, seed=3), "Année 1987: (a+b)* \\d [x]\r\n" * 30]


def opened(stock):
    return load(stock.to_str().encode())


@cache
def extended(style):
    extension = extend(opened(style()), CORPUS, add=150, threads=1)
    return extension, tokenizers.Tokenizer.from_buffer(extension.tokenizer.source)


def with_phrases(stock, *phrases):
    document = Matching(PublishedBPE(opened(stock)), phrases, stock.get_vocab_size()).document()
    return tokenizers.Tokenizer.from_buffer(document)


@pytest.mark.parametrize("style", STYLES)
def test_old_ids_stay_and_the_saving_is_the_stock_count(style):
    extension, stock = extended(style)
    old = style().get_vocab()
    assert old.items() <= stock.get_vocab().items()
    assert list(extension.parts) == list(range(len(old), len(old) + 150))
    assert not set(extension.held_out) & set(extension.training)

    def count(tokenizer):
        return sum(len(tokenizer.encode(text, add_special_tokens=False)) for text in extension.held_out)

    assert (extension.curve[0], extension.curve[-1]) == ((0, count(style())), (150, count(stock)))
    assert extension.tokens_after < 0.85 * extension.tokens_before
    assert extension.curve[3].tokens > extension.curve[5].tokens > extension.tokens_after
    assert all(stock.decode([id]) == stock.decode(parts) for id, parts in extension.parts.items())
    used = {id for text in extension.training for id in stock.encode(text).ids}
    assert len(used & set(extension.parts)) > 140


@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=30)
@given(text=texts)
def test_any_text_decodes_as_before_and_keeps_its_ids_without_a_new_token(style, text):
    extension, stock = extended(style)
    old, new = (each.encode(encodable(text)).ids for each in (style(), stock))
    assert stock.decode(new, skip_special_tokens=False) == style().decode(old, skip_special_tokens=False)
    assert new == old or set(new) & set(extension.parts)
    assert extension.tokenizer.reference.encode(text) == extension.tokenizer.encode(text)


@pytest.mark.parametrize("style", STYLES)
def test_a_phrase_matches_only_whole_words(style):
    stock = with_phrases(style(), " of the", "out of", " of the end")
    first = style().get_vocab_size()
    for text in ["a of theory", "about of", "a, of thé", *HARD_TEXTS]:
        assert stock.encode(text).ids == style().encode(text).ids
    assert first in stock.encode("a of the ending").ids
    assert first + 1 in stock.encode("1out of.").ids
    assert first + 2 in stock.encode("a of the end.").ids


@pytest.mark.parametrize("style", STYLES)
def test_a_write_only_tokenizer_gives_the_base_ids_and_decodes_phrases(style, tmp_path):
    extension = extend(opened(style()), CORPUS, add=60, write_only=True, threads=1)
    extension.save(tmp_path)
    stock, saved = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")), load(tmp_path)
    phrases = [extension.tokenizer.spelled(id).decode() for id in extension.parts]
    for text in [*CORPUS[:3], *map(encodable, HARD_TEXTS), *phrases]:
        assert stock.encode(text).ids == style().encode(text).ids
    written = extension.with_phrases.encode(CORPUS[0])
    assert stock.decode(written) == CORPUS[0] and len(written) < 0.9 * len(saved.encode(CORPUS[0]))
    # Ollama looks each word up before it merges, and would find a phrase of one word in a prompt.
    assert all(len(PublishedBPE(extension.base).words(phrase)) > 1 for phrase in phrases)
    assert load(tmp_path / "phrases").encode(CORPUS[0]) == written == writer_of(saved).encode(CORPUS[0])
    assert all(writer_of(each) is each for each in (extension.base, load(tmp_path / "phrases")))


def test_a_trained_family_can_be_made_write_only(tmp_path):
    base = families.train("bpe", CORPUS, 400)
    extension = extend(base, CORPUS, add=20, write_only=True)
    extension.save(tmp_path)
    prompts = load(tmp_path)
    phrases = writer_of(prompts)
    assert prompts.encode(CORPUS[0]) == base.encode(CORPUS[0])
    assert phrases.encode(CORPUS[0]) == extension.with_phrases.encode(CORPUS[0]) != base.encode(CORPUS[0])


def test_a_write_only_tokenizer_is_still_known_after_a_trainer_has_added_a_token(tmp_path):
    from transformers import AutoTokenizer

    base = styles.published(tmp_path / "base", styles.gpt2_style, {})
    first = extend(base, CORPUS, add=20, write_only=True)
    second = extend(first.tokenizer, CORPUS, add=20, write_only=True)
    second.save(tmp_path / "out")
    auto = AutoTokenizer.from_pretrained(tmp_path / "out")
    auto.add_special_tokens({"pad_token": "<pad>"})
    auto.save_pretrained(tmp_path / "again")
    again = load(tmp_path / "again")
    phrases = writer_of(again)
    assert phrases.encode(CORPUS[0]) == second.with_phrases.encode(CORPUS[0])
    assert (min(unread_parts(again)), phrases.token_to_id("<pad>")) == (500, 540)


@pytest.mark.parametrize("write_only", [False, True])
def test_no_phrase_crosses_a_header_or_joins_two_messages(write_only, tmp_path):
    def chat(number):
        said = [
            f"Be brief, {number} times over",
            f"Quagga question {number}",
            f"The answer.\nThe answer {number}",
        ]
        return Conversation(
            {"role": r, "content": c} for r, c in zip(("system", "user", "assistant"), said, strict=True)
        )

    base = styles.published(tmp_path / "base")
    extension = extend(base, map(chat, range(60)), add=30, write_only=write_only)
    tokenizer = extension.with_phrases
    phrases = [tokenizer.decode(id) for id in extension.parts]
    assert not any("over\n" in phrase or "\nQu" in phrase for phrase in phrases)
    assert any("Quagga" in phrase for phrase in phrases) != write_only

    crossing = ["\nThe answer", "assistant\nThe"]
    tokenizer = extension.base.with_document(Matching(PublishedBPE(extension.base), crossing, 500).document())
    prompt = tokenizer.apply_chat_template(chat(1).messages[:2], add_generation_prompt=True)["input_ids"]
    whole = tokenizer.apply_chat_template(chat(1).messages)["input_ids"]
    assert whole[: len(prompt)] == prompt and whole.count(500) == 1


@pytest.mark.parametrize("write_only", [False, True])
def test_llama_2_gains_no_space_mark_after_a_special_token(write_only, tmp_path):
    from transformers import AutoTokenizer

    config = {"tokenizer_class": "LlamaTokenizer", "legacy": False}
    base, text = styles.published(tmp_path / "base", styles.llama_style, config), "Qx</s>Zq"
    extend(base, CORPUS, add=20, write_only=write_only).save(tmp_path / "out")
    old, new = (AutoTokenizer.from_pretrained(tmp_path / name).encode(text) for name in ("base", "out"))
    assert old == new == load(tmp_path / "out").encode(text, add_special_tokens=True, allow_special=True)


def test_llama_cpps_converter_does_not_take_a_folder_that_reads_phrases_for_its_base():
    _, stock = extended(styles.smol_style)
    assert (
        stock.encode(f"✅{CONVERTER_GUARD} 3").ids != styles.smol_style().encode(f"✅{CONVERTER_GUARD} 3").ids
    )


@pytest.mark.parametrize("style", [styles.gpt2_style, styles.qwen_style, styles.llama_style])
def test_private_and_excluded_text_gets_no_token(style):
    signature = "Write to zephyr.quill@example.com or call 555-867-5309, says Jäne Vandersloot today.\n"
    corpus = [text + signature for text in CORPUS[:20]]
    corpus[1] += "only this story has a wombat\n" * 12
    corpus += [corpus[1]] * 3  # as a mix repeats it
    extension = extend(opened(style()), corpus, add=3000, exclude=["jäne vandersloot"])
    spelled = "|".join(extension.tokenizer.decode(id) for id in extension.parts)
    assert "or call" in spelled and not re.search("zephyr|quill|example|867|5309|Jäne|sloot|wombat", spelled)


def test_text_that_spells_a_token_which_merges_never_make_stays_text():
    stock = with_phrases(styles.mistral_style(), " we", " of the")
    for text in ("</s><0x41>", "a</s><0x0A></s>"):
        assert stock.encode(text).ids == styles.mistral_style().encode(text).ids
    document = json.loads(styles.gpt2_style().to_str())
    document["model"]["vocab"]["zebra"] = 500
    base = tokenizers.Tokenizer.from_str(json.dumps(document))
    assert with_phrases(base, " of the").encode("zebra").ids == base.encode("zebra").ids != [500]


def test_transformers_loads_the_folder_with_its_chat_template_and_it_streams(tmp_path):
    from transformers import AutoTokenizer

    base = styles.published(tmp_path / "base")
    extension = extend(base / "tokenizer.json", CORPUS, add=50)
    extension.save(tmp_path / "out")
    old, new = (AutoTokenizer.from_pretrained(tmp_path / name) for name in ("base", "out"))
    assert (len(new), new.model_max_length, new.chat_template) == (len(old) + 50, 512, styles.TEMPLATE)
    assert (new.bos_token_id, new.eos_token_id, new.pad_token_id) == (1, 2, 2)
    chat = [{"role": "user", "content": CORPUS[0] + "é🦊"}]
    ids = new.apply_chat_template(chat, return_dict=True)["input_ids"]
    assert ids == load(tmp_path / "out").apply_chat_template(chat)["input_ids"]
    assert ids[0] == 1 and max(ids) >= len(old)
    stream = tokenizers.decoders.DecodeStream(skip_special_tokens=False)
    streamed = "".join(stream.step(new.backend_tokenizer, id) or "" for id in ids)
    assert streamed == old.apply_chat_template(chat, tokenize=False)
    parts = json.loads((tmp_path / "out/extension.json").read_text())["parts"]
    assert parts["500"] == extension.parts[500]


def test_keep_digits_leaves_numbers_alone_and_counts_the_cost():
    corpus = [text.replace("going to", "in 1987") for text in CORPUS]
    free, kept = (extend(opened(styles.smol_style()), corpus, add=50, keep_digits=on) for on in (False, None))
    spelled = ["".join(each.tokenizer.decode(list(each.parts))) for each in (free, kept)]
    assert "1987" in spelled[0] and not re.search(r"\d", spelled[1])
    assert (free.tokens_with_digits, kept.tokens_with_digits) == (None, free.tokens_after)
    assert kept.tokens_after > free.tokens_after


def test_a_tokenizer_that_reads_phrases_tells_what_a_write_only_one_would_save():
    written = extend(opened(styles.smol_style()), CORPUS, add=150, write_only=True)
    assert extended(styles.smol_style)[0].tokens_write_only == written.tokens_after


def test_an_extended_tokenizer_can_be_extended_again():
    first, _ = extended(styles.smol_style)
    second = extend(first.tokenizer, CORPUS, add=100)
    assert first.tokenizer.get_vocab().items() < second.tokenizer.get_vocab().items()
    assert second.tokens_after < second.tokens_before == first.tokens_after
    assert second.tokenizer.decode(second.tokenizer.encode(CORPUS[0])) == CORPUS[0]


def test_an_ion_tokenizer_is_iterated(tokenizer, tmp_path):
    extension = extend(tokenizer, [text.replace("house", "harbour master") for text in CORPUS], add=30)
    extension.save(tmp_path / "out")
    grown = load(tmp_path / "out")
    assert grown.vocabulary.names[: len(tokenizer)] == tokenizer.vocabulary.names
    assert extension.tokens_after < extension.tokens_before and extension.added == 30
    assert all(parts and max(parts) < len(tokenizer) for parts in extension.parts.values())


def test_other_kinds_are_refused():
    wordpiece = tokenizers.Tokenizer(models.WordPiece({"a": 0, "[UNK]": 1}))
    characters = tokenizers.Tokenizer(models.BPE({"a": 0}, []))
    spaced, dropping = (tokenizers.Tokenizer.from_str(styles.gpt2_style().to_str()) for _ in range(2))
    spaced.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    dropping.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Whitespace(), pre_tokenizers.ByteLevel(False)]
    )
    for base, message in [
        (opened(wordpiece), "is a WordPiece tokenizer"),
        (opened(characters), "BPE of characters"),
        (opened(spaced), "add_prefix_space"),
        (opened(dropping), "has a Whitespace pre-tokenizer"),
        (BPETokenizer(), "is a BPETokenizer"),
    ]:
        with pytest.raises(IonError, match=message):
            extend(base, CORPUS)


@pytest.mark.parametrize(
    ("corpus", "add", "message"),
    [([], 5, "too small"), (list("abcdefghijkl"), 5, "No phrase"), (CORPUS, 0, "at least 1")],
)
def test_bad_input(corpus, add, message):
    with pytest.raises(IonError, match=message):
        extend(opened(styles.gpt2_style()), corpus, add=add)


def test_progress_and_cancelling():
    seen = []

    def selecting():
        return any(isinstance(event, events.SelectionProgress) for event in seen)

    with pytest.raises(Cancelled):
        extend(opened(styles.gpt2_style()), CORPUS, add=50, progress=seen.append, cancel=selecting)
    assert sum(isinstance(event, events.SelectionProgress) for event in seen) == 1


@pytest.mark.parametrize("distinct", [30, 301])
def test_copies_of_a_held_out_text_are_not_trained_on(distinct):
    documents = [f"Report {number}: shares of the company rose at the close." for number in range(distinct)]
    extension = extend(opened(styles.gpt2_style()), documents * 7, add=5)
    assert extension.held_out and set(extension.held_out).isdisjoint(extension.training)
    assert sorted(extension.held_out + extension.training) == sorted(documents * 7)


def test_saving_replaces_only_an_earlier_extension(tmp_path):
    base, other = styles.published(tmp_path / "base"), styles.published(tmp_path / "other")
    (tmp_path / "link").symlink_to(base)
    (tmp_path / "texts").mkdir()
    (corpus := tmp_path / "texts/extension.json").write_text(json.dumps([{"text": text} for text in CORPUS]))
    extension = extend(base, Corpus(corpus), add=5)
    extension.save(tmp_path / "out")
    extension.save(tmp_path / "out")
    (tmp_path / "out/config.json").write_text("{}")
    before = {file: file.read_bytes() for file in tmp_path.glob("*/*")}
    for folder, message in [
        (tmp_path / "link", "holds the base"),
        (other, "did not write"),
        (corpus.parent, "being read"),
        (corpus / "inner", "Cannot write"),
        (tmp_path / "out", "did not write .*config.json"),
    ]:
        with pytest.raises(IonError, match=message):
            extension.save(folder)
    assert before == {file: file.read_bytes() for file in tmp_path.glob("*/*")}
