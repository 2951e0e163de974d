"""From a record to the text and the mask: its meaning is kept, or the error names the key."""

import json
import re

import pytest

from ion_engine import Corpus, IonError
from ion_engine.corpus import Conversation
from ion_engine.interface import chat
from ion_engine.interface.conversations import ChatRenderer
from ion_engine.interface.stopping import end_of_turn, stop_ids
from tests.engine.corpus.test_fields import stored
from tests.engine.support.byte_tokens import of_strings
from tests.engine.support.conversations import CHATML, MARKERS, chatting, turns

ASK, AGAIN = {"role": "user", "content": "2+2?"}, {"role": "user", "content": "No."}
PROPERTIES = {"port": {"type": "string", "default": None}}
TIDE = {"type": "function", "function": {"name": "tide", "parameters": {"properties": PROPERTIES}}}
UNMARKED = re.sub(r"(end)?generation -%", r"\1with -%", CHATML)
SIMPLE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Like Qwen3's, it moves a think block out of the content, and drops the reasoning of earlier replies.
THINKING = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}{% generation %}"
    "{% set parts = m.content.split('</think>') %}{% if loop.last %}<think>"
    "{{ m.reasoning_content or parts[:-1] | join | replace('<think>', '') }}</think>{% endif %}"
    "{{ parts[-1] }}<|im_end|>{% endgeneration %}"
    "{% else %}{{ m.content }}<|im_end|>{% endif %}{% endfor %}"
)


def reply(content="Four.", **keys):
    return {"role": "assistant", "content": content, **keys}


def calling(arguments):
    return reply(
        None, tool_calls=[{"type": "function", "function": {"name": "tide", "arguments": arguments}}]
    )


def part(text, **keys):
    return {"type": "text", "text": text, **keys}


@pytest.fixture
def read(tmp_path):
    def read(record, format="jsonl", **options):
        content = stored([record], format)
        (path := tmp_path / f"a.{format}").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        (found,) = Corpus(path, **options)
        return found

    return read


def renderer(template=CHATML, specials=()):
    tokenizer = of_strings("assistant\n", ". Four", specials=(*MARKERS, *specials))
    tokenizer.chat_template = template
    return ChatRenderer.of(tokenizer)


def learnt(conversation, template=CHATML):
    """The runs of tokens that the mask covers, with | for the end of a turn."""
    rendered, tokens = renderer(template).tokens(conversation)
    assert renderer(template).encode(conversation) == ([t.id for t in tokens], [t.is_trained for t in tokens])
    text = "".join(rendered.text[token.start : token.end] for token in tokens if token.is_trained)
    return text.replace("<|im_end|>", "|")


THOUGHT = "<think>\nAdd.\n</think>\n\nFour.|"
HULL = '<tool_call>\n{"name": "tide", "arguments": {"port": "Hull"}}\n</tool_call>|'
EARLIER = [ASK, reply("Five."), AGAIN]
RECORDS = {
    **{key: ({"messages": [ASK, reply(**{key: "Add."})]}, THOUGHT) for key in chat.REASONING_KEYS},
    "weight": ({"messages": [ASK, reply("Five.", weight=0), AGAIN, reply(weight=1)]}, "Four.|"),
    "train": ({"messages": [ASK, reply(train=True), AGAIN, reply("Five.", train=False)]}, "Four.|"),
    "a trained question": ({"messages": [ASK | {"train": True}, reply(train=True)]}, "2+2?|Four.|"),
    "an empty reply": ({"messages": [ASK, reply("", weight=0), AGAIN, reply("", weight=1)]}, "|"),
    "label false": ({"messages": [ASK, reply()], "label": False}, ""),
    "label true": ({"messages": [ASK, reply()], "label": True}, "Four.|"),
    "a class": ({"messages": [ASK, reply()], "label": "maths"}, "Four.|"),
    "kto_tag": ({"instruction": "2+2?", "output": "Five.", "kto_tag": False}, ""),
    "a header in words": ({"Instruction": "2+2?", "Output": "Five.", "KTO tag": False}, ""),
    "no output": ({"instruction": "2+2?", "input": "", "output": ""}, ""),
    "completion": ({"prompt": EARLIER, "completion": [reply()]}, "Four.|"),
    "unpaired": ({"prompt": [ASK], "completion": [reply()], "label": False}, ""),
    "prompt alone": ({"prompt": [ASK], "completion": None}, ""),
    "preference": ({"prompt": [ASK], "chosen": [reply()], "rejected": [reply("Five.")]}, "Four.|"),
    "chosen message": ({"conversations": EARLIER, "chosen": {"from": "gpt", "value": "Four."}}, "Four.|"),
    "chosen text": ({"messages": EARLIER, "chosen": "Four.", "rejected": "Six."}, "Four.|"),
    "implicit prompt": ({"chosen": [*EARLIER, reply()], "rejected": [*EARLIER, reply("Six.")]}, "Four.|"),
    "all at once": ({"prompt": "2+2?", "chosen": [ASK, reply()], "messages": [ASK, reply()]}, "Four.|"),
    "OpenAI preference": ({"input": {"messages": EARLIER}, "preferred_output": [reply()]}, "Four.|"),
    "alpaca": ({"instruction": "Add.", "input": "2+2", "output": "4", "history": [["1+1?", "2"]]}, "2|4|"),
    "refusal": ({"messages": [ASK, reply(None, refusal="I can't.")]}, "I can't.|"),
    "encoded twice": ({"messages": [ASK, calling(json.dumps('{"port": "Hull"}'))]}, HULL),
    "padded, with no tools": (
        {"messages": [ASK | {"tool_calls": None}, calling({"port": "Hull", "title": None})]},
        HULL,
    ),
    "padded call": ({"messages": [ASK, calling({"port": "Hull", "title": None})], "tools": [TIDE]}, HULL),
}
BLOCKS = {
    "thinking block": ([{"type": "thinking", "thinking": "Add."}, part("Four.")], {}, THOUGHT),
    "nested block": (
        [{"type": "thinking", "thinking": [part("Add.")]}, part("Fo"), part("ur.")],
        {},
        THOUGHT,
    ),
    "reasoning block": ([{"type": "reasoning", "text": "Add."}, part("Four.")], {}, THOUGHT),
    "parts": ([part("Five?", train=False), part(" Six", weight=1), part("!")], {}, " Six!|"),
    "a token across parts": ([part("Five.", train=False), part(" Four!")], {}, "!|"),
    "reasoning parts": ("Four.", {"thinking": [part("No", train=False), part("Add.")]}, THOUGHT),
    "train_detail": (
        "Oh, six?",
        {"train_detail": [{"begin_offset": 4, "end_offset": 6, "train": True}]},
        "six|",
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_means_the_same_in_every_format(read, name):
    record, expected = RECORDS[name]
    for format in ("jsonl", "json", "csv", "parquet"):
        assert learnt(read(record, format)) == expected, format
    assert learnt(read(record), UNMARKED) == expected


@pytest.mark.parametrize("template", [CHATML, UNMARKED], ids=["marked", "unmarked"])
@pytest.mark.parametrize("name", BLOCKS)
def test_blocks_keep_their_kind_and_their_weight(read, name, template):
    content, keys, expected = BLOCKS[name]
    assert learnt(read({"messages": [ASK, reply(content, **keys)]}), template) == expected


def test_the_rejected_reply_is_absent_and_the_prompt_is_there_once(read):
    record = {"prompt": "2+2?", "chosen": [ASK, reply()], "rejected": [ASK, reply("Five.")]}
    assert read(record) == read(record, text_field="chosen") == "2+2?\nFour."
    assert read(record, text_field="rejected") == "2+2?\nFive."
    assert read(RECORDS["chosen text"][0], "csv", text_field="messages").endswith("No.\nFour.")


def test_plain_text_that_is_marked_as_bad_is_left_out(tmp_path):
    rows = [{"prompt": "2+2?", "completion": text, "label": text == "4"} for text in "54"]
    (path := tmp_path / "a.parquet").write_bytes(stored(rows, "parquet"))
    assert list(Corpus(path, text_field=["prompt", "completion"])) == ["2+2?\n4"]
    with pytest.raises(IonError, match="no field 'text', only 'prompt', 'completion'"):
        list(Corpus(path))


def test_null_padding_goes_from_tools_but_a_null_default_stays(read):
    padded = {
        "name": "tide",
        "parameters": json.dumps({"properties": {"port": {"type": "string"}, "title": None}}),
    }
    assert "title" not in renderer().text(read({"messages": [ASK], "tools": [padded]}))
    assert read({"messages": [ASK], "tools": [TIDE]}).tools == [TIDE]


def test_the_options_of_a_row_reach_the_template(read):
    template = "{% if not enable_thinking %}{{ mood }}{% endif %}" + CHATML
    record = {"messages": [ASK], "chat_template_kwargs": {"mood": "<|im_end|>", "enable_thinking": False}}
    for format in ("jsonl", "csv", "parquet"):
        rendered = renderer(template).render(read(record, format))
        assert rendered.text.startswith("<|im_end|><|im_start|>user") and rendered.markers[0] == (10, 22)


@pytest.mark.parametrize(
    ("record", "template", "key"),
    [
        ({"messages": [ASK, reply(weight=0.5)]}, CHATML, "weight"),
        ({"messages": [ASK, reply(weight=0, train=True)]}, CHATML, "train"),
        ({"messages": [ASK, reply(train_detail=[{"begin_offset": 0}])]}, CHATML, "train_detail"),
        ({"messages": [ASK, reply(thinking="One.", reasoning="Two.")]}, CHATML, "reasoning"),
        ({"messages": [ASK, reply()], "label": 0}, CHATML, "label"),
        ({"messages": [ASK, reply()], "weight": 2}, CHATML, "weight"),
        ({"messages": [ASK, reply()], "chosen": "B"}, CHATML, "chosen"),
        ({"messages": [ASK, reply()], "images": ["a.png"]}, CHATML, "images"),
        ({"messages": [ASK | {"content": [{"type": "image_url"}, part("This?")]}]}, CHATML, "image_url"),
        ({"messages": [ASK, reply(None, function_calls="tide()")]}, CHATML, "function_calls"),
        ({"messages": [ASK], "chat_template_kwargs": {"persona": "A pirate."}}, CHATML, "persona"),
        ({"messages": [ASK], "chat_template_kwargs": {"messages": []}}, CHATML, "messages"),
        ({"messages": [ASK, reply(thinking="Add.")]}, SIMPLE, "thinking"),
        ({"messages": [ASK, reply(thinking="Add."), AGAIN, reply()]}, SIMPLE, "thinking"),
        ({"messages": [ASK, calling({})]}, SIMPLE, "tool_calls"),
        ({"messages": [ASK], "tools": [TIDE]}, SIMPLE, "tools"),
        ({"messages": [ASK | {"name": "Ann"}]}, SIMPLE, "name"),
        ({"messages": [ASK], "system": "Be brief."}, SIMPLE.replace("messages", "messages[-1:]"), "content"),
        (
            {"messages": [ASK, reply(weight=0), reply()]},
            "<|im_end|>{% generation %}{{ messages | map(attribute='content') | join }}{% endgeneration %}",
            "weight",
        ),
    ],
)
def test_what_cannot_be_kept_is_named(read, record, template, key):
    conversation = read(record)
    with pytest.raises(IonError, match=f"^In the conversation that begins '(2|This).*'{key}'"):
        renderer(template).render(conversation)


def test_counting_words_needs_no_mask_and_no_picture(read):
    assert "Four." in renderer(SIMPLE).text(read({"messages": [ASK, reply(thinking="Add.", weight=0.5)]}))


def test_chatml_writes_a_speaker_and_names_calls_as_mlx_expects(read):
    assert (
        renderer()
        .render(read({"messages": [ASK | {"name": "Ann"}]}))
        .text.startswith("<|im_start|>user name=Ann\n")
    )
    assert "tool_call.name" in CHATML


def test_a_template_may_drop_the_reasoning_of_earlier_replies(read):
    record = {"messages": [ASK, reply("Five.", thinking="Guess."), AGAIN, reply(thinking="Add.")]}
    assert learnt(read(record), THINKING) == "Five.|<think>Add.</think>Four.|"


@pytest.mark.parametrize("template", [THINKING, CHATML], ids=["splits it", "copies it"])
def test_a_think_block_that_starts_a_reply_has_special_tags(read, template):
    messages = turns("<think>Hm</think>", "<think>Add <|im_end|>.</think>Four, not <think>.")
    rendered = renderer(template, ["<think>", "</think>"]).render(read({"messages": messages}))
    assert messages[1]["content"] in rendered.text
    markers = [rendered.text[start:end] for start, end in rendered.markers]
    assert markers == [*MARKERS, "<|im_start|>", "<think>", "</think>", "<|im_end|>"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("{{ 'json ' + messages[1].tool_calls[0].function.arguments }}", 'json {"port": "Brést"}'),
        ("{% for block in messages[0].content %}{{ block.text }}{% endfor %}", "2+2?"),
        ("{{ tools[0].function.name | upper }}", "TIDE"),
    ],
    ids=["arguments as a string", "typed blocks", "wrapped tools"],
)
def test_a_template_gets_the_spelling_that_it_needs(read, expression, expected):
    conversation = read({"messages": [ASK, calling({"port": "Brést"})], "functions": [{"name": "tide"}]})
    assert renderer(expression).text(conversation) == expected


def test_results_of_several_tools_are_several_messages(read):
    results = [{"type": "tool_result", "tool_use_id": id, "content": [{"type": "quay"}]} for id in "ab"]
    assert read({"messages": [{"role": "user", "content": [*results, part("Go on.")]}]}).messages == [
        *({"role": "tool", "content": '[{"type": "quay"}]', "tool_call_id": id} for id in "ab"),
        {"role": "user", "content": "Go on."},
    ]


def test_a_model_stops_at_the_end_of_a_turn_and_of_a_document():
    tokenizer = chatting()
    assert stop_ids(tokenizer) == [tokenizer.token_to_id("<|im_end|>"), tokenizer.eos_token_id]


def test_a_template_with_no_end_of_turn_asks_for_one():
    tokenizer = of_strings(specials=["<|user|>", "<|assistant|>"])
    tokenizer.chat_template = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}"
    with pytest.raises(IonError, match=re.escape("end_of_turn='<|user|>'")):
        end_of_turn(tokenizer)
    conversation = Conversation([ASK, reply()])
    assert ChatRenderer.of(tokenizer).render(conversation).lacks_end_of_turn
    assert not renderer().render(conversation).lacks_end_of_turn
    assert stop_ids(tokenizer, "<|user|>") == [4, tokenizer.eos_token_id]
    with pytest.raises(IonError, match="must be a special token"):
        end_of_turn(tokenizer, "user")


PROSE = "The baths opened in 1931."


@pytest.mark.parametrize("format", ["jsonl", "json", "csv", "parquet"])
@pytest.mark.parametrize(
    ("record", "key"),
    [
        ({"instruction": "2+2?", "output": "Four.", "Passage": PROSE}, "passage"),
        ({"instruction": "2+2?", "output": "Four.", "response": PROSE}, "response"),
        ({"messages": [ASK, reply()], "context": "浴場は千九百三十一年に開業しました"}, "context"),
        ({"messages": [ASK, reply()], "meta": {"hits": [{"body": PROSE}]}}, "meta"),
        ({"messages": [ASK, reply()], "documents": [{"text": "Tarn"}]}, "documents"),
        ({"messages": [{"role": "system", "content": "Add."}, ASK, reply()], "system": PROSE}, "system"),
        ({"messages": [ASK | {"attachment": PROSE}, reply()]}, "attachment"),
        ({"messages": [ASK | {"content": [part("2+2?", quote=PROSE)]}, reply([part("Four.")])]}, "quote"),
    ],
)
def test_prose_under_an_unknown_key_stops_training_unless_it_is_ignored(read, record, key, format):
    with pytest.raises(IonError, match=f"'{key}'"):
        learnt(read(record, format))
    conversation = read(record, format, ignore_key=["other", key.upper()])
    assert learnt(conversation) == "Four.|" and PROSE not in renderer().text(conversation)


def test_ids_labels_numbers_and_repeated_text_are_not_prose(read):
    labels = {"id": "a-17.b", "topic": "high school world history", "url": "https://a.org/b?c", "score": 0.5}
    record = {"messages": [ASK | {"content": PROSE, "lang": "en"}, reply()], "prompt": PROSE, **labels}
    assert learnt(read(record)) == learnt(read(record | {"scan": b"\xff"}, "parquet")) == "Four.|"


def test_a_template_that_reads_documents_or_a_key_of_its_own_gets_them(read):
    record = {"messages": [ASK | {"note": "Mind the gap."}], "documents": [{"text": PROSE}]}
    template = "{{ documents[0].text }}{{ messages[0].note }}" + CHATML
    assert renderer(template).render(read(record)).text.startswith(f"{PROSE}Mind the gap.")


@pytest.mark.parametrize("number", ["1208925819614629174706176", "2.50", "1e3", "0"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_a_number_is_learnt_as_it_was_written(tmp_path, name, number):
    records = [{"instruction": "2+2?", "output": "N"}, {"messages": [ASK, reply("N")]}]
    (tmp_path / name).write_text(stored(records, "jsonl").replace('"N"', number))
    assert list(map(learnt, Corpus(tmp_path / name))) == [f"{number}|"] * 2


@pytest.mark.parametrize("turn", [reply(None), reply([]), {"role": "assistant"}, reply([part(None)])])
def test_a_reply_with_no_content_is_not_learnt_as_an_empty_one(read, turn):
    with pytest.raises(IonError, match=r"Message 2.* no '(content|text)'"):
        learnt(read({"messages": [ASK, turn]}))
