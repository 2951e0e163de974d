"""Conversations, and a small tokenizer with the chatml template."""

from itertools import cycle

from ion_engine.interface.chat import template_named
from tests.engine.support.byte_tokens import of_strings

CHATML = template_named("chatml")
MARKERS = ("<|im_start|>", "<|im_end|>")
TOOLS = [{"type": "function", "function": {"name": "tide"}}]


def turns(*contents):
    roles = cycle(["user", "assistant"])
    return [{"role": next(roles), "content": content} for content in contents]


CONVERSATIONS = [
    turns("Hi", "Hello there."),
    turns("", " as soon as\n", "龘 🦊", "\n🦊é", "And then?"),
    [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "High tide?"}, {"type": "image"}]},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"type": "function", "function": {"name": "tide", "arguments": {"port": "Brést"}}},
                {"name": "tide", "arguments": '{"day": 2}'},
            ],
        },
        {"role": "tool", "content": "6:10"},
        {"role": "assistant", "content": "At 6:10."},
    ],
]


def chatting(match="words"):
    tokenizer = of_strings("assistant\n", "user\n", " as soon as", "Hello", match=match, specials=MARKERS)
    tokenizer.chat_template = CHATML
    return tokenizer
