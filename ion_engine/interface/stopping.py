"""Where a chat model stops."""

from ion_engine.interface import probing
from ion_engine.interface.base import BaseTokenizer
from ion_engine.interface.chat import ChatTemplate
from ion_engine.runtime.errors import IonError, Setting


def end_of_turn(tokenizer: BaseTokenizer, given: str | None = None) -> str | None:
    """The special token at which a reply ends: `given`, or the one that the chat template writes after it.

    It is `None` only if there is neither.
    """
    if given is not None:
        if given not in tokenizer.special_tokens:
            raise IonError(
                Setting("end_of_turn"),
                f" must be a special token, and {given!r:.40} is not. Build the tokenizer with ",
                Setting("special_tokens", given[:40]),
                ".",
            )
        return given
    if not tokenizer.chat_template:
        return None
    endings = probing.endings(ChatTemplate.of(tokenizer))
    if endings.last_reply is None:
        raise IonError(
            "The chat template writes no special token after a reply, so a model would not know where to "
            "stop. Name the token that follows each reply in your training data, as in ",
            Setting("end_of_turn", endings.earlier_reply or tokenizer.eos_token),
            ".",
        )
    return endings.last_reply


def stop_ids(tokenizer: BaseTokenizer, given: str | None = None) -> list[int]:
    """The end of a turn, of a tool call and of a document. `given` is as in `end_of_turn`."""
    names = [end_of_turn(tokenizer, given)]
    if tokenizer.chat_template and (endings := probing.endings(ChatTemplate.of(tokenizer))).last_reply:
        names.append(endings.tool_call)
    ids = [*(tokenizer.special_tokens[name] for name in names if name), tokenizer.document_end_id]
    return [id for id in dict.fromkeys(ids) if id is not None]
