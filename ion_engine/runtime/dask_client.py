"""Connecting to a Dask cluster, and one-line errors for each way in which that fails."""

import logging
import re
from collections.abc import Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager
from importlib import metadata
from typing import Any

from ion_engine.runtime.errors import IonError, Setting
from ion_engine.runtime.folders import DISTRIBUTION

LOCAL = "local"
CONNECT_SECONDS = 8
WORKER_WAIT_SECONDS = 60
_CLUSTER = Setting("cluster")
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\w:.%]+\]):(?:[1-5]?\d{1,4}|6[0-5]\d{3})")


@contextmanager
def connect(address: str, workers: int) -> Iterator[Any]:
    """A Dask client with at least one worker. Losing the cluster inside the block is an `IonError`.

    A `local` cluster is started with this many `workers`.
    """
    import asyncio

    try:
        import distributed
    except ImportError:
        raise IonError(_CLUSTER, ' needs Dask. In ion\'s folder, run: pip install ".[cluster]"') from None
    if address != LOCAL and not _ADDRESS.fullmatch(address):
        raise IonError(_CLUSTER, f" takes `local` or an address such as tcp://host:8786, not {address!r}.")
    with ExitStack() as stack:
        # Dask logs a traceback for each failure that it also raises.
        for handler in logging.getLogger("distributed").handlers:
            stack.callback(handler.setLevel, handler.level)
            handler.setLevel(logging.CRITICAL)
        target = stack.enter_context(_local_cluster(workers)) if address == LOCAL else address
        try:
            if address != LOCAL:
                asyncio.run(asyncio.wait_for(_greet(address), CONNECT_SECONDS))
            client = distributed.Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # a silent host, another kind of server and TLS each fail their own way
            raise IonError(
                f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler` and give "
                "its address, such as tcp://host:8786, or use ",
                Setting("cluster", LOCAL),
                ".",
            ) from error
        stack.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except (TimeoutError, distributed.TimeoutError):
            raise IonError(
                f"The scheduler at {address} has no workers: start some with `dask worker`."
            ) from None
        try:
            _check_versions(client)
            yield client
        except distributed.KilledWorker as error:
            raise IonError("A task ended every worker that ran it. Give the workers more memory.") from error
        except (futures.CancelledError, distributed.comm.CommClosedError) as error:
            raise IonError(f"The connection to the scheduler at {address} was lost.") from error


async def _greet(address: str) -> None:
    """Dask's client would wait for ever on a port that is open but silent, such as the dashboard's."""
    from distributed import Security, comm

    connection = await comm.connect(address, CONNECT_SECONDS, **Security().get_connection_args("client"))
    await connection.close()


def _check_versions(client: Any) -> None:
    """Another version of ion would build another tokenizer."""
    ours = metadata.version(DISTRIBUTION)
    found = client.run(metadata.version, DISTRIBUTION, on_error="return")
    try:
        found["The scheduler"] = client.run_on_scheduler(metadata.version, DISTRIBUTION)
    except ImportError as error:
        found["The scheduler"] = error
    for machine, theirs in found.items():
        if isinstance(theirs, str | ImportError) and theirs != ours:
            raise IonError(f"{machine} lacks ion {ours}: install it on the scheduler and on every worker.")


def _local_cluster(workers: int) -> Any:
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=0,  # Dask's default, an equal share each, would kill the one worker that selects
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
