"""Listings and shards give the ids of whole documents, wherever pieces, batches and parts are cut."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ion_engine import Corpus, IonError, families
from ion_engine.corpus import batches, parts, pieces
from ion_engine.runtime.events import Job, Notice
from ion_engine.shards import cutting, listing
from ion_engine.shards.writing import write_shards
from tests.engine.shards.folders import BOS, EOS, corpus_of, decoded, ids_in
from tests.engine.support.byte_tokens import of_strings
from tests.engine.support.conversations import CONVERSATIONS, TOOLS, chatting, turns

TOKENS = ("a\na", "a\na\nb b", "aa", " b", "b b b", "\n\n", "<e")
BITS = ["a", "a\n", "\n", " b", "b", " ", "é", "<eos>", "<eos>>", "<", "eos>", "<pad>", "<a\nb>"]
documents = st.lists(
    st.lists(st.sampled_from(BITS), min_size=1, max_size=40).map("".join), min_size=1, max_size=3
)


def listed(tokenizer, corpus, **options):
    found = listing.encode_documents(tokenizer, corpus, **options)
    return [[id for ids in runs for id in ids.tolist()] for runs in found]


def notices(events):
    return "\n".join(event.message for event in events if isinstance(event, Notice))


@pytest.fixture(scope="module", params=[("<eos>>",), ("<a\nb>",)], ids=["overlapping", "of two lines"])
def crossing(request):
    return of_strings(*TOKENS, specials=request.param)


@settings(max_examples=30)
@given(documents, st.integers(1, 12), st.integers(1, 4), st.integers(3, 40), st.booleans())
@example(["<" * 90 + "<eos>" * 20 + ">a\na"], 1, 2, 1000, True)
@example(["a\n" * 30 + "b b", "<a\nb>" * 6], 5, 1, 4, True)
def test_tokens_cross_every_kind_of_cut(crossing, texts, piece, batch, part, allow_special):
    expected = [crossing.encode(text, allow_special=allow_special) for text in texts]
    specials = set(crossing.special_tokens.values())
    spelled = sum(id in specials for text in texts for id in crossing.encode(text, allow_special=True))
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setattr(pieces, "PIECE_LENGTH", piece)
        patch.setattr(batches, "BATCH_BYTES", batch * 16)
        patch.setattr(cutting, "_PIECE_BYTES", piece)
        patch.setattr(parts, "PART_BYTES", part)
        patch.setattr("os.fsync", lambda descriptor: None)
        paths, out, events = [Path(folder, f"{n}.txt") for n in range(len(texts))], Path(folder, "out"), []
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, "utf-8")
        options = {"allow_special": allow_special, "job": Job(events.append)}
        assert listed(crossing, Corpus(paths), **options) == expected
        manifest = write_shards(crossing, Corpus(paths), out, validation=0.5, validation_by="tail", **options)
        whole = [id for ids in expected for id in [*ids, EOS]]
        assert ids_in(out / "train.bin") + ids_in(out / "val.bin") == whole
        assert (manifest.tokens, manifest.documents) == (len(whole), len(texts))
        assert decoded(crossing, out) == texts
    told = 2 if spelled and not allow_special else 0
    assert notices(events).count("spelled once" if spelled == 1 else f"spelled {spelled} times") == told


def test_format_1_gives_spelled_tokens_their_ids_too(tokenizer_1, prose, tmp_path):
    text = "".join(prose[:8]).replace("?\n", "?\n<eos>").replace("! ", " <pad> ").replace("!\n", "<eos>\n")
    (tmp_path / "a.txt").write_text(text)
    write_shards(tokenizer_1, Corpus(tmp_path / "a.txt"), tmp_path / "out", allow_special=True)
    assert ids_in(tmp_path / "out/train.bin") == [*tokenizer_1.encode(text, allow_special=True), EOS]
    assert decoded(tokenizer_1, tmp_path / "out") == [text]


@pytest.mark.parametrize(
    "options", [{"validation_by": by} for by in ("passage", "document", "tail")], ids=str
)
def test_conversations_come_with_a_mask(tmp_path, options):
    tokenizer, out = chatting(), tmp_path / "out"
    tokenizer.chat_template += "<eos>"  # which then stands inside documents too
    chats = [
        {"messages": messages, "tools": TOOLS} for messages in CONVERSATIONS if "image" not in str(messages)
    ]
    spelling = {"messages": turns("<|im_end|>", "Hello")}
    corpus = corpus_of(tmp_path / "a.jsonl", [*chats, spelling, *(f"Hello {n}" for n in range(40)), *chats])
    expected = []
    for text in corpus:
        if hasattr(text, "messages"):
            found = tokenizer.apply_chat_template(
                text.messages, text.tools, return_assistant_tokens_mask=True
            )
            expected.append((found["input_ids"], [*found["assistant_masks"], 0]))
        else:
            expected.append((ids := tokenizer.encode(text), [1] * (len(ids) + 1)))
    assert listed(tokenizer, corpus, allow_special=True) == [ids for ids, _ in expected]

    manifest = write_shards(
        tokenizer, corpus, out, allow_special=True, validation=0.3, shard_size=150, **options
    )
    ids, mask, ends = [], [], []
    for shard in manifest.shards:
        ends += [len(ids) + end for end in ids_in(out / shard.ends, np.int64)]
        ids += ids_in(out / shard.file)
        mask += ids_in(out / shard.mask, np.uint8)
    found = [(ids[start : end - 1], mask[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
    assert sorted(found) == sorted(expected) and len(mask) == len(ids)
    assert decoded(tokenizer, out) == [tokenizer.decode(ids) for ids, _ in found]


@pytest.mark.parametrize("template", [None, "{{ messages[1].content }}"])
def test_as_text_keeps_only_what_messages_say(tmp_path, template):
    tokenizer = chatting()
    tokenizer.chat_template = template
    corpus = corpus_of(tmp_path / "a.jsonl", [{"messages": turns("Hi", "Hello")}])
    [shard] = write_shards(tokenizer, corpus, tmp_path / "out", as_text=True).shards
    assert shard.mask is None and decoded(tokenizer, tmp_path / "out") == ["Hi\nHello"]


@pytest.mark.parametrize("family", [None, "bpe"])
def test_long_messages_are_cut_without_changing_ids_or_mask(prose, tmp_path, monkeypatch, family):
    monkeypatch.setattr(cutting, "_MESSAGE_PIECE", 300)
    tokenizer, messages = (
        chatting(),
        turns(prose[0] + "<eos>", prose[1], *["Go on" * 30] * 7, prose[2] + "a" * 999),
    )
    if family:
        template, tokenizer = tokenizer.chat_template, families.train(family, prose[:3], 400)
        tokenizer.chat_template = template
    found = tokenizer.apply_chat_template(messages, return_assistant_tokens_mask=True)
    write_shards(tokenizer, corpus_of(tmp_path / "a.jsonl", [{"messages": messages}]), tmp_path / "out")
    assert ids_in(tmp_path / "out/train.bin")[:-1] == found["input_ids"]
    assert ids_in(tmp_path / "out/train.mask", np.uint8)[:-1] == found["assistant_masks"]


def test_the_end_mark_is_learnt_if_the_template_has_no_end_of_turn(tmp_path):
    tokenizer = chatting()
    tokenizer.chat_template = (
        "{{ messages[0].content }}{% generation %}{{ messages[1].content }}{% endgeneration %}"
    )
    write_shards(tokenizer, corpus_of(tmp_path / "a.jsonl", [{"messages": turns("?", "!")}]), tmp_path)
    assert ids_in(tmp_path / "train.mask", np.uint8) == [0, 1, 1]


def test_a_run_whose_mask_is_all_zero_stops(tmp_path):
    corpus = corpus_of(
        tmp_path / "a.jsonl", [{"messages": turns("Hi")}, {"messages": turns("Hi", "No"), "label": False}] * 9
    )
    with pytest.raises(IonError, match="all zero"):
        write_shards(chatting(), corpus, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("opening", ["", "{{ bos_token }}"])
def test_a_conversation_gets_one_start_token_and_does_not_learn_it(tmp_path, opening):
    tokenizer, messages = chatting(), turns("Hi", "Hello")
    found = tokenizer.apply_chat_template(messages, return_assistant_tokens_mask=True)
    tokenizer.chat_template = opening + tokenizer.chat_template
    corpus = corpus_of(tmp_path / "a.jsonl", [{"messages": messages}] * 2)
    write_shards(tokenizer, corpus, tmp_path / "out", document_marks="both")
    assert ids_in(tmp_path / "out/train.bin") == [BOS, *found["input_ids"], EOS] * 2
    assert ids_in(tmp_path / "out/train.mask", np.uint8) == [0, *found["assistant_masks"], 0] * 2


def test_a_conversation_that_the_template_refuses_is_quoted(tmp_path):
    tokenizer = chatting()
    tokenizer.chat_template = "{{ raise_exception('Roles must alternate') }}"
    with pytest.raises(IonError, match=r"begins 'Hi'.*must alternate"):
        listed(tokenizer, corpus_of(tmp_path / "a.jsonl", [{"messages": turns("Hi")}]))
