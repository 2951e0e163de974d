"""Telling the Hub's failures apart, and waiting out those that pass.

The client's HTTP library, and so its errors, differ between releases, and `datasets` wraps them again.
So a failure is known by the status and the class names along its chain of causes.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ion_engine.corpus.opening import Notify, first_line, ignore
from ion_engine.runtime.errors import IonError

Result = TypeVar("Result")

TRIES = 5
MAX_WAIT_SECONDS = 330  # the Hub counts requests in windows of five minutes
_BUSY = (429, 500, 502, 503, 504)
_LOGIN = "run `hf auth login`"


def with_retries(request: Callable[[], Result], notify: Notify = ignore) -> Result:
    """Retry if the Hub is busy, after the wait that it asks for. The client itself retries only downloads."""
    for tried in range(1, TRIES):
        try:
            return request()
        except Exception as error:
            status, asked = _status(error), _asked_wait(error)
            wait = 2**tried if asked is None else asked
            if status not in _BUSY or wait > MAX_WAIT_SECONDS:
                raise
            notify(f"Waiting {wait} s for the Hugging Face Hub ({status}).")
        time.sleep(wait)
    return request()


@contextmanager
def explained(id: str, failure: str, kind: str = "data set") -> Iterator[None]:
    """Any error in the block becomes one line: its cause if that is known, or else `failure`."""
    try:
        yield
    except (IonError, MemoryError):
        raise
    except Exception as error:  # it may come from the network, the file system, Arrow or a loader
        raise IonError(_cause(error, id, kind) or f"{failure}: {first_line(error)}.") from error


def is_absent_file(error: Exception) -> bool:
    """Whether the repository is there but lacks the file. Mirrors say so with a bare 404."""
    return _status(error) == 404 and not _is(error, "RepositoryNotFound", "GatedRepo")


def _cause(error: Exception, id: str, kind: str) -> str | None:
    status = _status(error)
    if _is(error, "GatedRepo") or "is a gated dataset" in str(error):  # `datasets` drops the cause
        page = f"https://huggingface.co/{'' if kind == 'model' else 'datasets/'}{id}"
        return f"The {kind} {id} is gated: accept its terms at {page}, then {_LOGIN}."
    if _is(error, "RevisionNotFound"):
        return f"The {kind} {id} has no such revision."
    if _is(error, "RepositoryNotFound", "HFValidation"):
        refused = ", or the Hub refuses your login (401)" if status == 401 else ""
        return (
            f"There is no file, directory or {kind} {id}{refused}. "
            f"Check the spelling; for a private {kind}, {_LOGIN}."
        )
    if status in (401, 403):
        return f"The Hugging Face Hub refuses your login for {id} ({status}): check HF_TOKEN, or {_LOGIN}."
    if status == 429:
        when = "later" if (wait := _asked_wait(error)) is None else f"in {wait:,} s"
        return (
            f"The Hugging Face Hub is limiting your requests for {id} (429). Try again {when}, or {_LOGIN}."
        )
    if status in _BUSY:
        return f"The Hugging Face Hub has a fault of its own ({status}). Try {id} again later."
    if _is(error, "ReadTimeout"):
        return f"The Hugging Face Hub is too slow to reply about {id}. Raise HF_HUB_DOWNLOAD_TIMEOUT."
    if _is(error, "ConnectError", "ConnectTimeout", "ProxyError", "NewConnectionError"):
        return (
            f"{id} is no file or directory, and the Hugging Face Hub cannot be reached "
            f"({first_line(error)}). Check the connection, or set HF_HUB_OFFLINE=1 to use a cached copy."
        )
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _is(error: Exception, *names: str) -> bool:
    return any(kind.__name__.startswith(names) for cause in _causes(error) for kind in type(cause).__mro__)


def _response(error: Exception) -> Any:
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    return next((response for response in responses if hasattr(response, "status_code")), None)


def _status(error: Exception) -> int | None:
    return getattr(_response(error), "status_code", None)


def _asked_wait(error: Exception) -> int | None:
    """The seconds in `Retry-After`, or in the `t=` of the Hub's own `RateLimit`."""
    headers = getattr(_response(error), "headers", {})
    after = headers.get("Retry-After", "")
    if not after and _status(error) == 429:
        after = headers.get("RateLimit", "").partition("t=")[2]
    return int(after) if after.strip().isdecimal() else None
