"""Which Dask cluster to use."""

import logging
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from donkey.core import pool
from donkey.core.errors import ConfigError, PassingError, needing
from donkey.core.secrets import secrets_in

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 30
# A local cluster serves no web page. Nor need it watch itself, which costs the workers time.
LOCAL_SETTINGS = {
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.tick.interval": "1s",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """Spreads the input's files over Dask workers, which run the Slurper and the Garglers."""

    address: str | None = None
    """The scheduler of an existing cluster, such as `tcp://scheduler:8786`."""
    workers: int | None = None
    """Instead, start this many workers on this machine, bound to loopback."""
    dirname: Path | None = None
    """A folder that all machines share, for the workers' rows. Default: the temporary folder."""

    def __post_init__(self) -> None:
        if bool(self.address) == (self.workers is not None):
            raise ConfigError("set one of cluster.address and cluster.workers")
        if self.workers is not None and self.workers < 1:
            raise ConfigError("cluster.workers must be 1 or more")

    @contextmanager
    def connect(self, secrets: Collection[str]) -> Iterator["Client"]:
        with needing("cluster"):
            from distributed import Client

        with ExitStack() as stack:
            scheduler = self.address or self._start(stack, secrets)
            try:
                client = Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
                stack.callback(client.close)
                client.wait_for_workers(1, PATIENCE_SECONDS)
            except OSError as error:
                raise PassingError(f"cluster.address: {error}") from error
            except ValueError as error:
                raise ConfigError(f"cluster.address: {error}") from error
            yield client

    def _start(self, stack: ExitStack, secrets: Collection[str]) -> object:
        import dask.config
        from distributed import LocalCluster

        assert self.workers
        environment = {
            name: ""
            for name, value in os.environ.items()
            if not {value, *secrets_in(name, value)}.isdisjoint(secrets)
        }
        environment["POLARS_MAX_THREADS"] = str(max(1, pool.CORES // self.workers))
        stack.enter_context(dask.config.set(LOCAL_SETTINGS))
        local = LocalCluster(
            n_workers=self.workers,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            # Without keys of its own, any user of this machine could have it run code.
            security=True,
            silence_logs=logging.CRITICAL,
            memory_limit=None,
            env=environment,
            preload="donkey.jobs.cluster.worker",
        )
        return stack.enter_context(local)
