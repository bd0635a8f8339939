"""What a worker that Donkey starts for one job does first. Dask preloads it by name."""

from importlib import import_module

from donkey.core.startup import roomy, spare_the_collector


@roomy
def dask_setup(_worker: object) -> None:
    spare_the_collector()
    import_module("donkey.jobs.cluster.staging")
