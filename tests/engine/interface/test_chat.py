import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ion_engine import IonError, Tokenizer, families, load
from ion_engine.interface import probing
from ion_engine.interface.chat import ChatTemplate
from tests.engine.support.byte_tokens import cut_from
from tests.engine.support.conversations import CHATML, CONVERSATIONS, MARKERS, TOOLS, chatting, turns
from tests.engine.support.made_up import made_up

LLAMA = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>{{ '\n\n' }}{% endif %}"
)
ZEPHYR = (
    "{% for m in messages %}{{ '<|' + m.role + '|>\n' + m.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|assistant|>\n' }}{% endif %}"
)
MISTRAL = (
    "{# <unused> #}{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('No system!') }}"
    "{% elif m.role == 'user' %}[INST] {{ m.content }}[/INST]{% else %} {{ m.content }}</s>{% endif %}"
    "{% endfor %}"
)
PLAIN = (
    "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}{% generation %}{{ m.content }}"
    "{% endgeneration %}{% else %}{{ m.content }}{% endif %}{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)


def around(before, after):
    return (
        f"{{% for m in messages %}}{before}{{{{ m.role }}}}\n{{{{ m.content }}}}{after}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{before}assistant\n{{% endif %}}"
    )


def render(source, messages, **options):
    return ChatTemplate(source, {}, probing.special_tokens_of(source)).render(messages, **options)


@pytest.fixture(scope="module")
def small():
    return chatting()


def test_chatml_writes_system_turns_tools_and_calls():
    assert render(CHATML, CONVERSATIONS[-1], tools=TOOLS, add_generation_prompt=True).text == (
        '<|im_start|>system\nBe brief.\n\n<tools>\n{"type": "function", "function": {"name": "tide"}}\n'
        "</tools><|im_end|>\n"
        "<|im_start|>user\nHigh tide?<|im_end|>\n"
        '<|im_start|>assistant\n<tool_call>\n{"name": "tide", "arguments": {"port": "Brést"}}\n</tool_call>\n'
        '<tool_call>\n{"name": "tide", "arguments": {"day": 2}}\n</tool_call><|im_end|>\n'
        "<|im_start|>tool\n6:10<|im_end|>\n"
        "<|im_start|>assistant\nAt 6:10.<|im_end|>\n"
        "<|im_start|>assistant\n"
    )


@pytest.mark.parametrize(
    ("template", "markers", "header", "end"),
    [
        (LLAMA, ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"], "\n\n", "<|eot_id|>"),
        (ZEPHYR, ["<|assistant|>", "<|user|>", "<|system|>"], "\n", "<eos>"),
        (MISTRAL, ["[INST]", "[/INST]", "</s>"], "", "</s>"),
        (PLAIN, [], "\nassistant:", None),
        (around("<|turn>", "<turn|>\n"), ["<|turn>", "<turn|>"], "assistant\n", "<turn|>"),
        (
            around("<|a|>", "<end_of_utterance>"),
            ["<|a|>", "<end_of_utterance>"],
            "assistant\n",
            "<end_of_utterance>",
        ),
        (around("<|a|>", "<|b|><|c|>"), ["<|a|>", "<|b|>", "<|c|>"], "assistant\n", "<|c|>"),
        ("[gMASK]<sop>" + around("<|a|>", ""), ["<|a|>", "[gMASK]", "<sop>"], "assistant\n", None),
    ],
    ids=["llama", "zephyr", "mistral", "plain", "gemma 4", "smolvlm", "cohere", "glm"],
)
def test_what_a_template_writes(template, markers, header, end):
    roles = {"bos_token": "<bos>", "eos_token": "<eos>"}
    assert list(probing.special_tokens_of(template)) == markers
    probed = ChatTemplate(template, roles, [*markers, *roles.values()])
    assert probing.generation_header(probed)[0] == header
    assert probing.endings(probed).last_reply == end


_said = st.lists(st.sampled_from([*MARKERS, "<eos>", "<|im_", "end|>", "<", "a", " ", "\U0002a000"])).map(
    "".join
)


@settings(max_examples=60)
@given(first=_said, second=_said)
def test_what_a_message_says_stays_text(small, first, second):
    call = {"name": first, "arguments": {first: [second]}}
    messages = [
        {"role": "user" + second, "content": [{"text": first}, {"text": second}]},
        {"role": "assistant", "content": first, "tool_calls": [call]},
    ]
    ids = small.apply_chat_template(messages, return_dict=False)
    assert [small.id_to_token(id) for id in ids if id in small.all_special_ids] == [*MARKERS] * 2
    assert small.decode(ids) == ChatTemplate(CHATML, {}).render(messages).text


@pytest.mark.parametrize("expression", ["messages", "messages | tojson(ensure_ascii=true)"])
def test_a_spelled_special_token_survives_quoting(expression):
    rendered = render(f"<|a|>{{{{ {expression} }}}}", turns("<|a|>"))
    assert rendered.text.count("<|a|>") == 2
    assert rendered.markers == [(0, 5)]


@pytest.mark.parametrize("template", [CHATML, PLAIN], ids=["chatml", "plain"])
@pytest.mark.parametrize("kind", ["1.0", "2.0", "family", "published"])
def test_transformers_gives_the_same_ids_and_mask(kind, template, tmp_path):
    from transformers import PreTrainedTokenizerFast

    template = template.replace("<|im_start|>", "<bos>").replace("<|im_end|>", "<eos>")
    texts = [render(template, messages).text for messages in CONVERSATIONS]
    if kind in ("family", "published"):
        tokenizer = families.train("byte", texts, 330)
    else:
        tokenizer = (made_up if kind == "1.0" else cut_from)(texts)
    tokenizer.save_pretrained(tmp_path)
    stock = PreTrainedTokenizerFast.from_pretrained(tmp_path, split_special_tokens=False)
    if kind == "published":
        stock.backend_tokenizer.save(str(tmp_path / "published.json"))
        tokenizer = load(tmp_path / "published.json")
    options = {"chat_template": template, "return_dict": True, "return_assistant_tokens_mask": True}
    for messages in CONVERSATIONS:
        ours = tokenizer.apply_chat_template(messages, TOOLS, **options)
        assert ours == dict(stock.apply_chat_template(messages, TOOLS, **options))


def test_the_mask_covers_the_reply_and_its_end(small):
    found = small.apply_chat_template(turns("Hi", "Yes", "And?", ""), return_assistant_tokens_mask=True)
    ids = [id for id, counts in zip(found.input_ids, found.assistant_masks, strict=True) if counts]
    assert small.decode(ids) == "Yes<|im_end|><|im_end|>"


def test_a_batch_is_cut_and_padded(small):
    options = {"padding": True, "truncation": True, "max_length": 40, "return_assistant_tokens_mask": True}
    batch = small.apply_chat_template([turns("", ""), turns("a", "b" * 99)], return_tensors="np", **options)
    assert {array.shape for array in batch.values()} == {(2, 40)}
    assert batch.assistant_masks[:, -1].tolist() == batch.attention_mask[:, -1].tolist() == [0, 1]


def test_the_last_message_can_be_continued(small):
    text = small.apply_chat_template(turns("Hi", "It is "), tokenize=False, continue_final_message=True)
    assert text.endswith("assistant\nIt is ")
    assert render(LLAMA, turns("Hi", "It is "), continue_final_message=True).text.endswith("\nIt is")
    thinking = [*turns("Hi"), {"role": "assistant", "reasoning": "Let me"}]
    assert render(CHATML, thinking, continue_final_message="reasoning").text.endswith("<think>\nLet me")


def test_a_loop_can_be_left_but_not_from_inside_a_generation_block():
    loop = "{%% for m in messages %%}{{ m.content }}\n%s{%% endfor %%}"
    assert render(loop % "{% break %}", turns("a", "b")).text == "a\n"
    with pytest.raises(IonError, match=r"line 2: \{% break %\} must be inside a loop"):
        render(loop % "{% generation %}{% break %}{% endgeneration %}", turns("a"))


def test_the_template_is_stored(small):
    assert Tokenizer.from_bytes(small.to_bytes()).chat_template == CHATML
    assert pickle.loads(pickle.dumps(small)).chat_template == CHATML


@pytest.mark.parametrize(
    ("conversation", "options", "message"),
    [
        ([], {}, "one or more messages"),
        ("Hi", {}, "one or more messages"),
        ([{"role": "user"}, {"from": "gpt"}], {}, "Message 2 .* no role"),
        (turns(object()), {}, "only what JSON can"),
        (turns(eval("[" * 150 + "]" * 150)), {}, "nested"),
        (turns("a"), {"chat_template": LLAMA, "return_assistant_tokens_mask": True}, "generation"),
        ([{"role": "system"}], {"chat_template": MISTRAL}, r"failed at line 1: No system\.$"),
        (turns("a"), {"chat_template": "\n{{ ''.__class__.__mro__ }}"}, "line 2: .*unsafe"),
        (turns("a"), {"chat_template": "{{ messages.append(1) }}"}, "unsafe"),
    ],
)
def test_bad_input_gets_one_line(small, conversation, options, message):
    with pytest.raises(IonError, match=message):
        small.apply_chat_template(conversation, **options)


def test_without_a_template_the_call_says_how_to_get_one():
    with pytest.raises(IonError, match="build it with chat"):
        cut_from([]).apply_chat_template(turns("Hi"))


def test_a_file_is_read_as_people_save_it(tmp_path):
    (tmp_path / "t.jinja").write_bytes(CHATML.replace("\n", "\r\n").encode("utf-8-sig"))
    assert probing.usable_template(tmp_path / "t.jinja") == probing.usable_template("ChatML") == CHATML


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Give chatml or a Jinja file"),
        (b"", "no chat template"),
        (b"a\n{% for %}", "wrong at line 2"),
        (b'{"chat_template": "{{ messages }}"}', "JSON"),
        (CHATML.encode("utf-16"), "UTF-8"),
        (b" " * (2**20 + 1), "up to"),
        (b"{{" + b"(" * 5000, "nested"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named(content, message, tmp_path):
    if content is not None:
        (tmp_path / "t.jinja").write_bytes(content)
    with pytest.raises(IonError, match=rf"t\.jinja.*{message}"):
        probing.usable_template(tmp_path / "t.jinja")


def test_jinja_loads_only_when_needed():
    code = "import sys; from ion_engine import Tokenizer; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
