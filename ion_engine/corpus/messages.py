"""Messages, from the spellings that chat data sets use to the one that `transformers` uses."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ion_engine.corpus.values import flag, listed, parsed, prose_in, spelled, unquoted

Message = dict[str, Any]
Refuse = Callable[[str], None]  # called with the reason why a readable message cannot be trained on

_SPELLINGS = {
    "system": "system developer",
    "user": "user human prompter",
    "assistant": "assistant gpt chatgpt bard bing model bot ai function_call tool_call",
    "tool": "tool function observation ipython function_response tool_response",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_USUAL_SPEAKERS = ("user", "assistant", "system", "human", "gpt")
_ROLE_KEYS = ("role", "from")
_CONTENT_KEYS = ("content", "value", "text", "refusal")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_WEIGHT_KEYS = ("weight", "train", "training", "trainable", "loss", "loss_mask", "loss_scale")
_DETAIL_KEYS = ("train_detail", "training_detail")
MEDIA_KEYS = ("audio", "audios", "image", "images", "video", "videos")
_REASONING_BLOCKS = ("thinking", "reasoning", "redacted_thinking")
_TOOL_BLOCKS = ("text", "input_text", "output_text", "image", "image_url")  # other lists are a tool's JSON


class NotAConversation(Exception):
    """What is wrong with a message. The caller knows the field and the place."""


class _Part(NamedTuple):
    """Part of a message's text. If `train` is `None`, it is learnt whenever the message is."""

    text: str
    train: bool | None = None


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and any(str(key).lower() in _ROLE_KEYS for key in value)


def is_messages(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and is_message(value[0])


def media_in(record: dict[str, Any]) -> str | None:
    return next(filter(record.get, MEDIA_KEYS), None)


def messages_of(turn: Any, refuse: Refuse) -> list[Message]:
    """A turn is one message, unless it holds the results of tools as blocks: each of those is another."""
    if not isinstance(turn, dict):
        raise NotAConversation("is not an object")
    # Nearly all turns are this simple, and need none of the work below.
    speaker, content = turn.get("role") or turn.get("from"), turn.get("content") or turn.get("value")
    if len(turn) == 2 and speaker in _USUAL_SPEAKERS and isinstance(content, str):
        return [{"role": _ROLES[speaker], "content": content}]
    rest = {str(key).lower(): value for key, value in turn.items() if value is not None}
    speaker, content = _take(rest, _ROLE_KEYS), _take(rest, _CONTENT_KEYS)
    if speaker is None:
        raise NotAConversation("has no role")
    spelling = str(speaker).strip().lower().replace("-", "_")
    if spelling not in _ROLES:
        raise NotAConversation(f"has the role {str(speaker)[:40]!r}, not system, user, assistant or tool")
    role = _ROLES[spelling]
    content = content or _take(rest, _CONTENT_KEYS) or content  # OpenAI has `refusal` beside an empty one

    calls = listed(rest.pop("tool_calls", None)) + listed(rest.pop("function_call", None))
    if spelling.endswith("_call") and isinstance(parsed(content), dict | list):
        calls, content = calls + listed(content), None
    thoughts = [
        value for key in REASONING_KEYS if not isinstance(value := rest.pop(key, False), bool) and value
    ]
    if content is None and not (calls or thoughts) and rest and not _names_content(turn):
        raise NotAConversation(f"has no content, only {', '.join(repr(key[:40]) for key in list(rest)[:9])}")
    # Some templates read calls under keys of their own, such as `function_calls`.
    acts = calls or any(value for key, value in rest.items() if key.startswith(("function", "tool")))
    if content in (None, []) and role in ("user", "assistant") and not (acts or thoughts or media_in(rest)):
        refuse("has no 'content', and no tool call")
    results = []
    if isinstance(content, list) and any(map(_kind, content)):
        calls += [block for block in content if _kind(block) == "tool_use"]
        results = [_tool_result(block, refuse) for block in content if _kind(block) == "tool_result"]
        if role != "tool" or results:
            thoughts.append([block for block in content if _kind(block) in _REASONING_BLOCKS])
            content = [
                block
                for block in content
                if _kind(block) not in (*_REASONING_BLOCKS, "tool_use", "tool_result")
            ]
    if results and not content:
        return results

    reasonings = [parts for thought in thoughts if _text(parts := _parts(thought, "assistant", refuse))]
    if len({_text(parts).strip() for parts in reasonings}) > 1:
        refuse("has two different texts among 'reasoning_content', 'thinking' and 'reasoning'")
    if key := media_in(rest):
        refuse(f"has {key!r}, and ion trains on text alone")
        del rest[key]
    texts = {"content": _parts(content, role, refuse)}
    if details := _take(rest, _DETAIL_KEYS):
        texts["content"] = _detailed(_text(texts["content"]), parsed(details), refuse)
    if reasonings:
        texts["reasoning_content"] = reasonings[0]
    weights = _weights(role, _take_flag(rest, refuse), texts)
    if calls:
        rest["tool_calls"] = [_tool_call(call) for call in calls]
    rest.pop("untrained", None)
    return [
        *results,
        {"role": role, **{key: _text(parts) for key, parts in texts.items()}, **rest, **weights},
    ]


def _names_content(turn: Message) -> bool:
    return any(str(key).lower() in _CONTENT_KEYS for key in turn)


def _take(turn: Message, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := turn.pop(key, None)) is not None:
            return value
    return None


def _kind(block: Any) -> Any:
    return block.get("type") if isinstance(block, dict) else None


def _text(parts: list[_Part]) -> str:
    return "".join([part.text for part in parts])


def _parts(content: Any, role: str, refuse: Refuse) -> list[_Part]:
    """The texts of a string or of typed blocks. A tool may answer in JSON."""
    if isinstance(content, str | None):
        return [_Part(content or "")]
    if isinstance(content, list) and (role != "tool" or (content and all(map(_is_tool_block, content)))):
        return [part for block in content for part in _block(block, refuse)]
    if role == "tool" or isinstance(content, int | float):
        return [_Part(spelled(content))]
    raise NotAConversation("has content that is neither text nor a list of blocks")


def _is_tool_block(block: Any) -> bool:
    return _kind(block) in _TOOL_BLOCKS or (isinstance(block, dict) and list(block) == ["text"])


def _block(block: Any, refuse: Refuse) -> list[_Part]:
    if not isinstance(block, dict):
        return _parts(block, "assistant", refuse)
    rest = dict(block)
    text = _take(rest, (*REASONING_KEYS, *_CONTENT_KEYS, "summary"))
    if text is None and not _kind(block):
        raise NotAConversation(f"has a block with no type and no text, only {str(list(block))[1:100]}")
    if text is None and _kind(block) not in ("text", *_REASONING_BLOCKS):
        refuse(f"has a block of type {_kind(block)!r:.40}, and ion trains on text alone")
    elif text is None and _kind(block) == "text":
        refuse("has a block with no 'text'")
    for key, value in rest.items():
        if any(prose_in(value)):
            refuse(f"has a block whose {key!r:.40} holds text that would be lost")
    train = _take_flag(rest, refuse)
    return [
        _Part(part.text, train if part.train is None else part.train)
        for part in _parts(text, "assistant", refuse)
    ]


def _take_flag(rest: Message, refuse: Refuse) -> bool | None:
    """Whether a message or a block says that it is to be learnt."""
    flags = {key: flag(value) for key in _WEIGHT_KEYS if (value := rest.pop(key, None)) is not None}
    if unclear := [key for key, value in flags.items() if value is None]:
        refuse(f"has a {unclear[0]!r} that is not 0, 1, true or false, which is all that a mask can hold")
    elif len(set(flags.values())) > 1:
        refuse(f"has {' and '.join(map(repr, flags))} that disagree")
    return next(iter(flags.values()), None)


def _detailed(text: str, details: Any, refuse: Refuse) -> list[_Part]:
    """axolotl's `train_detail`: character ranges with inclusive ends. Text outside them is not learnt."""
    parts, at = [], 0
    try:
        for start, end, train in sorted(
            (each["begin_offset"], each["end_offset"], each["train"]) for each in details
        ):
            if not at <= start <= end or flag(train) is None:
                raise ValueError
            parts += [_Part(text[at:start], False), _Part(text[start : end + 1], flag(train))]
            at = end + 1
    except (KeyError, TypeError, ValueError):
        refuse("has a 'train_detail' that is not separate ranges with begin_offset, end_offset and train")
        return [_Part(text)]
    return [*parts, _Part(text[at:], False)]


def _weights(role: str, train: bool | None, texts: dict[str, list[_Part]]) -> Message:
    """The keys `weight` and `untrained`, where they differ from the rule that replies alone are learnt."""
    usual = role == "assistant"
    train = usual if train is None else train
    is_learnt = train or any(part.train and part.text for parts in texts.values() for part in parts)
    weights: Message = {} if is_learnt == usual else {"weight": int(is_learnt)}
    for key, parts in texts.items() if is_learnt else ():
        at = 0
        for text, own in parts:
            if text and not (train if own is None else own):
                weights.setdefault("untrained", {}).setdefault(key, []).append((at, at + len(text)))
            at += len(text)
    return weights


def _tool_result(block: Message, refuse: Refuse) -> Message:
    id = {"tool_call_id": block["tool_use_id"]} if block.get("tool_use_id") else {}
    return {"role": "tool", "content": _text(_parts(block.get("content"), "tool", refuse)), **id}


def _tool_call(call: Any) -> Message:
    """Templates expect `{"type": "function", "function": {"name": …, "arguments": {…}}}`."""
    function = parsed(call.get("function", call)) if isinstance(call, dict) else None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise NotAConversation("has a tool call without a name")
    arguments = unquoted(_take(dict(function), ("arguments", "input", "parameters", "args")) or {})
    id = {"id": call["id"]} if call.get("id") is not None else {}
    return {**id, "type": "function", "function": {"name": function["name"], "arguments": arguments}}
