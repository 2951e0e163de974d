"""One row of a table of options, from which come a flag, a form's field and the wording of an error."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ion_tui.display.kinds import FLAG, Kind


class Option(NamedTuple):
    """`name` is the engine's keyword, and `label` is what a form calls it.

    `default` is passed on if the user gives nothing. Most options have none, so that the engine decides, and
    `implied` tells what it then does: a value, or words such as "a tenth of the vocabulary".
    `flags` is needed only if it is not the name with dashes: "-o --output", or "--on/--off" for a pair.
    `example` stands in a form's empty box.
    """

    name: str
    label: str
    help: str
    kind: Kind = FLAG
    implied: Any = None
    default: Any = None
    flags: str = ""
    example: str = ""
    section: str = "Common options"

    @property
    def declarations(self) -> list[str]:
        return self.flags.split() or ["--" + self.name.replace("_", "-")]

    @property
    def flag(self) -> str:
        return self.declarations[-1].partition("/")[0]

    @property
    def usual(self) -> Any:
        """What applies if the option is not given."""
        return self.implied if self.default is None else self.default

    def items(self, value: Any) -> list[str]:
        """`value` as it would be typed, with an item for each time that its flag would be repeated."""
        if isinstance(value, tuple | list):
            return list(map(str, value))
        is_worded = isinstance(value, str) and self.kind.control == "number"  # such as "no limit"
        return [value if is_worded else self.kind.spell(value)]

    def words(self, value: Any) -> list[str]:
        """The part of a command line that gives `value`."""
        if isinstance(value, bool):
            opposite = self.declarations[-1].partition("/")[2] or f"--no-{self.flag[2:]}"
            return [self.flag if value else opposite]
        return [word for item in self.items(value) for word in (self.flag, item)]

    def but(self, **changes: Any) -> "Option":
        """The same option, for a job where it means something a little different."""
        return self._replace(**changes)


Table = dict[str, Option]


def table(*options: Option) -> Table:
    """An option replaces an earlier one of the same name, and takes its place in the order."""
    return {option.name: option for option in options}


def section(title: str, *options: Option) -> Iterable[Option]:
    """Options that stand under one heading in the help."""
    return [option.but(section=title) for option in options]
