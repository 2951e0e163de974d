"""Which tokens of a vocabulary deserve a look before a model is trained on it."""

from collections.abc import Mapping, Sequence

# Gowda and May's rule of thumb: all but a twentieth of the tokens should occur a hundred times in training.
ENOUGH_USES = 100
FEW_DOCUMENTS = 5
LONG_BYTES = 32

Review = dict[str, list[int]]


def review(
    spellings: Mapping[int, bytes], uses: Sequence[int], documents: Sequence[int], scale: float = 1
) -> Review:
    """For each reason to look at a token, the ids that it applies to, worst first.

    The corpus is `scale` times as large as the text that was counted. A single byte cannot be removed, so it
    is never listed.
    """
    ids = [id for id, spelled in spellings.items() if len(spelled) > 1]
    # The commonest token is in about every document. In a corpus of three files, three are not few.
    few = min(FEW_DOCUMENTS, max(documents) // 10)
    ids.sort(key=lambda id: -len(spellings[id]))
    return {
        "rare": sorted((id for id in ids if uses[id] * scale < ENOUGH_USES), key=uses.__getitem__),
        # Many uses in few documents suggest a name. A token that is used once leads the rare ones already.
        "few documents": sorted(
            (id for id in ids if 0 < documents[id] * scale <= few), key=lambda id: -uses[id] / documents[id]
        ),
        "long": [id for id in ids if len(spellings[id]) >= LONG_BYTES],
    }
