"""Words that the app and the headless journey share."""

EXAMPLE_TEXT = (
    "For the first time in the history of the United States, "
    "a large number of people were able to vote at the same time."
)


def saving(ours: int, theirs: int) -> str:
    """How a count of tokens compares with another."""
    if ours == theirs or not theirs:
        return "the same"
    return f"{abs(1 - ours / theirs):.0%} {'fewer' if ours < theirs else 'more'}"
