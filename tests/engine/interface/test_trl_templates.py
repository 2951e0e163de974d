"""Every chat template that TRL ships, against `transformers`: `pytest -m slow -s` prints the counts."""

import re
from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from ion_engine import IonError
from ion_engine.corpus.fields import Fields
from ion_engine.interface import chat, probing
from ion_engine.interface.conversations import ChatRenderer
from tests.engine.support.byte_tokens import of_strings

pytestmark = pytest.mark.slow

SPEC = find_spec("trl")
TEMPLATES = sorted(Path(SPEC.origin).with_name("chat_templates").glob("*.jinja")) if SPEC else []
PROPERTIES = {"port": {"type": "string", "description": "A port."}}
SCHEMA = {"type": "object", "properties": PROPERTIES, "required": ["port"]}
TOOLS = [
    {"type": "function", "function": {"name": "tide", "description": "High tide.", "parameters": SCHEMA}}
]
CALL = {"id": "call00001", "type": "function", "function": {"name": "tide", "arguments": {"port": "Brést"}}}
SYSTEM = {"role": "system", "content": "Be brief."}
RESULT = {"role": "tool", "name": "tide", "tool_call_id": "call00001", "content": "6:10"}


def user(content):
    return {"role": "user", "content": content}


def reply(content, **keys):
    return {"role": "assistant", "content": content, **keys}


ASK, AGAIN = user("When is high tide?"), user(" Are you sure?\n")
CALLING = reply("", tool_calls=[CALL])
FINISHED = {
    "plain": ([SYSTEM, ASK, reply("At six. "), AGAIN, reply("\nYes, 龘 🦊.")], {}),
    **{key: ([ASK, reply("At six.", **{key: "Look it up."})], {}) for key in chat.REASONING_KEYS},
    "history": ([ASK, reply("At five.", thinking="Guess."), AGAIN, reply("At six.", thinking="Look.")], {}),
    "think block": ([ASK, reply("<think>\nLook it up.\n</think>\n\nAt six.")], {}),
    "no thinking": ([ASK, reply("At six.")], {"enable_thinking": False}),
    "tools": ([SYSTEM, ASK, CALLING, RESULT, reply("At 6:10.")], {"tools": TOOLS}),
    "last call": ([ASK, {**CALLING, "thinking": "Use the tool."}], {"tools": TOOLS}),
}
CASES = FINISHED | {
    "blocks": ([user([{"type": "text", "text": "When?"}]), reply([{"type": "text", "text": "At six."}])], {}),
    "null content": ([ASK, reply(None, tool_calls=[CALL]), RESULT], {"tools": TOOLS}),
    "prompt": ([SYSTEM, ASK], {"add_generation_prompt": True}),
    "prefill": ([ASK, reply("It is at ")], {"continue_final_message": True}),
    "prefill after thinking": ([ASK, reply("At\n", thinking="Look.")], {"continue_final_message": True}),
    "prefill in thinking": ([ASK, reply("", thinking="Let me ")], {"continue_final_message": "thinking"}),
}


@pytest.fixture(scope="module")
def counts():
    counted = Counter()
    yield counted
    print(
        f"\n{len(TEMPLATES)} templates", *(f"{n:6} {what}" for what, n in sorted(counted.items())), sep="\n"
    )


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    from transformers import PreTrainedTokenizerFast

    @cache
    def with_specials(specials):
        phrases = "assistant\n", "\nAt", "At six", ".\n", "\n\n", " high tide", '": "'
        ours = of_strings(*phrases, specials=[name for name in specials if name not in ("<bos>", "<eos>")])
        ours.save_pretrained(folder := tmp_path_factory.mktemp("pair"))
        return ours, PreTrainedTokenizerFast.from_pretrained(folder, split_special_tokens=False)

    def of(template):
        thinks = ["<think>", "</think>"] * ("</think>" in template)
        ours, stock = with_specials(tuple(sorted({*probing.special_tokens_of(template), *thinks})))
        ours.chat_template = stock.chat_template = template
        return ours, stock

    return of


def outcome(tokenizer, messages, options):
    """The text, the ids and the mask; or `None` if the template refuses."""
    masked = (
        chat.ChatTemplate(tokenizer.chat_template, {}).marks_replies
        and "continue_final_message" not in options
    )
    try:
        text = tokenizer.apply_chat_template(messages, tokenize=False, **options)
        found = tokenizer.apply_chat_template(messages, return_assistant_tokens_mask=masked, **options)
    except Exception:
        return None
    return text, found["input_ids"], found.get("assistant_masks")


def conversation(messages, options):
    return Fields().text_of({"messages": messages, "chat_template_kwargs": options})


def learnt(rendered):
    return "".join(rendered.text[start:end] for start, end in rendered.replies)


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_the_text_ids_and_mask_are_those_of_transformers(path, pair, counts):
    ours, stock = pair(path.read_text("utf-8"))
    renderer = ChatRenderer.of(ours)
    for name, (messages, options) in CASES.items():
        expected, found = outcome(stock, messages, options), outcome(ours, messages, options)
        if expected is None:
            counts[f"calls that transformers refuses, and ion {'renders' if found else 'too'}"] += 1
            continue
        assert found == expected, name
        counts["calls with the same text, ids and mask"] += 1
        if name in FINISHED:
            try:
                record = conversation(messages, options)
                text, (ids, mask) = renderer.render(record).text, renderer.encode(record)
            except IonError as error:
                assert "does not write" in str(error), name
                assert loses_text(messages, options, expected[0]), f"{name}: {error}"
                counts["records that ion stops at, of which transformers drops a part"] += 1
                continue
            if (text, ids, expected[2] and mask) == expected:
                counts["records with the same text, ids and mask"] += 1
            else:
                assert loses_text(messages, options, expected[0]), name
                assert "'type'" not in text and '"type": "text"' not in text, name
                counts["records that ion writes whole, of which transformers drops a part"] += 1


def loses_text(messages, options, text):
    said = [message.get(key, "") for message in messages for key in ("content", *chat.REASONING_KEYS)]
    said = [part for each in said for part in re.split("</?think>", each)]
    said += ["Brést"] * any("tool_calls" in message for message in messages) + ["High tide."] * (
        "tools" in options
    )
    return any(each.strip() not in text for each in said)


def with_markers(template):
    roles = {"bos_token": "<bos>", "eos_token": "<eos>"}
    return chat.ChatTemplate(template, roles, (*probing.special_tokens_of(template), *roles.values()))


def renderer_of(template):
    return ChatRenderer(with_markers(template))


@pytest.mark.parametrize("path", TEMPLATES, ids=lambda path: path.stem)
def test_only_the_replies_without_a_weight_of_0_are_learnt(path):
    renderer = renderer_of(path.read_text("utf-8"))
    for first, second in ((0, 1), (1, 0)):
        messages = [ASK, reply("At five.", weight=first), AGAIN, reply("At six.", weight=second)]
        text = learnt(renderer.render(conversation(messages, {})))
        assert [said in text for said in ("At five.", "At six.", "tide", "sure")] == [first, second, 0, 0]


@pytest.mark.parametrize(
    "path", [each for each in TEMPLATES if "training" in each.stem], ids=lambda path: path.stem
)
def test_replies_are_found_without_generation_blocks(path, counts):
    template = path.read_text("utf-8")
    marked = renderer_of(template)
    unmarked = renderer_of(re.sub(r"(\{%-?\s*)(end)?generation(\s*-?%\})", r"\1\2with\3", template))
    end = probing.endings(with_markers(template)).last_reply
    for name in ("plain", "thinking", "tools"):
        try:
            expected = learnt(marked.render(conversation(*FINISHED[name])))
        except IonError:
            continue
        found = learnt(unmarked.render(conversation(*FINISHED[name])))
        for said in ("Be brief", "When is", "sure", "At six", "Yes", "Brést", "At 6:10", end):
            assert found.count(said) == expected.count(said), (name, said)
        # Many mark the line break after the end of a turn too, which no model writes.
        same = "".join(found.split()) == "".join(expected.split())
        counts[f"replies found without generation blocks, with {'the same' if same else 'other'} edges"] += 1
