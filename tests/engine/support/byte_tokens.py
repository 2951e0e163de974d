"""Format 2.0 tokenizers made of random cuts of a text, and the oracle for their ids."""

import random
import re

from hypothesis import strategies as st

from ion_engine import Tokenizer
from ion_engine.interface.roles import DEFAULT_SPECIALS
from ion_engine.tokenizer.formats.v2.rule import Rules
from ion_engine.tokenizer.formats.vocabulary import Vocabulary

LETTER = "[A-Za-z\u00c0-\u1fff]"
# Few distinct characters, so that tokens overlap. Some stand on each side of the edges of the letters.
dense_texts = st.lists(
    st.sampled_from([*"aab  \n1.'\0@Z¿À\u1fff\u2000龘🦊", " a", "ab", "a" * 20]), max_size=16
).map("".join)


def oracle(tokenizer, text):
    ids = {piece: id for id, piece in enumerate(tokenizer.vocabulary.pieces) if piece}
    words, data, found = tokenizer.vocabulary.rules.match == "words", text.encode(errors="surrogatepass"), []
    while data:
        for length in range(min(len(data), tokenizer.vocabulary.longest), 0, -1):
            if data[:length] in ids:
                token, after = (
                    data[:length].decode(errors="replace"),
                    data[length : length + 3].decode(errors="replace"),
                )
                bounded = re.match(LETTER, token[-1]) and not re.fullmatch(f" ?{LETTER}+", token)
                if not (words and bounded and re.match(LETTER, after)):
                    break
        found.append(ids[data[:length]])
        data = data[length:]
    return found


def of_strings(*tokens, match="words", specials=()):
    entries = dict.fromkeys(Rules().alphabet, "fallback")
    for token in tokens:
        entries.setdefault(token.encode(), "phrase" if " " in token.strip() else "word")
    return Tokenizer(Vocabulary.of((*DEFAULT_SPECIALS, *specials), entries.items(), Rules(match)))


def cut_from(texts, match="words", seed=0, specials=()):
    draw, cuts = random.Random(seed), []
    for text in texts:
        text = text.encode(errors="ignore").decode()
        starts = [draw.randrange(len(text)) for _ in text[:40]]
        cuts += [text[start : start + draw.choice([1, 2, 2, 3, 4, 6, 12])] for start in starts]
    reserved = (*DEFAULT_SPECIALS, *specials)
    return of_strings(*(cut for cut in cuts if cut not in reserved), match=match, specials=specials)
