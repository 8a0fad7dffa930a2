"""A Dask cluster as a `concurrent.futures.Executor`."""

from __future__ import annotations

import threading
from concurrent.futures import Executor
from typing import Any

from kiln_workbench.core.errors import WorkbenchError, require_extra

_CONNECT_SECONDS = 10
_clients: dict[str, Any] = {}
_connecting = threading.Lock()


def cluster_executor(address: str) -> Executor:
    """Runs tasks on the cluster of this scheduler. Its workers must see the workspace at the same path."""
    executor: Executor = _client(address).get_executor(pure=False)
    return executor


def cluster_has_gpus(address: str) -> bool:
    workers = _client(address).scheduler_info(n_workers=-1)["workers"]
    return any(worker["resources"].get("GPU") for worker in workers.values())


def disconnect(address: str) -> None:
    with _connecting:
        if client := _clients.pop(address, None):
            client.close()


def _client(address: str) -> Any:
    """One connection for each scheduler, shared by the whole process."""
    require_extra("dask")
    from distributed import Client

    with _connecting:
        if address not in _clients or _clients[address].status != "running":
            try:
                _clients[address] = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise WorkbenchError(
                    "cluster_unreachable",
                    f"No Dask scheduler answers at {address} ({error}).",
                    "Give a running scheduler's address, such as tcp://127.0.0.1:8786.",
                ) from error
        return _clients[address]
