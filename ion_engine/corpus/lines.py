"""The lines of a file of records, their limit, and errors that name one."""

from collections.abc import Iterator
from typing import TextIO

from ion_engine.runtime.errors import IonError, Message

MAX_RECORD_LENGTH = 2**28


class BadRecord(Exception):
    """What is wrong at a line. The caller, who knows the file and where reading began, words the error."""

    def __init__(self, line: int, *problem: object) -> None:
        self.line, self.problem = line, Message(*problem)

    def in_file(self, name: str, lines_before: int = 0) -> IonError:
        return IonError(f"{name}, line {self.line + lines_before}: ", self.problem, ".")


def too_long(line: int) -> BadRecord:
    return BadRecord(line, f"a record is longer than the limit of {MAX_RECORD_LENGTH // 2**20} MB")


def lines_of(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_LENGTH), ""), 1):
        if len(line) == MAX_RECORD_LENGTH:
            raise too_long(number)
        yield line
