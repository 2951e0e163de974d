"""Words that the app and the headless journey share."""

EXAMPLE_TEXT = (
    "At the end of the war, a large number of people left for the United States, "
    "where some of them became beekeepers. "
    "It is one of the most unusual stories in the history of the country."
)


def saving(ours: int, theirs: int) -> str:
    """How a count of tokens compares with another."""
    if ours == theirs or not theirs:
        return "the same"
    return f"{abs(1 - ours / theirs):.0%} {'fewer' if ours < theirs else 'more'}"
