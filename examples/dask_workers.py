"""Evaluate on Dask's workers, while this process chooses the points. Needs `distributed`."""

import time

from distributed import Client, LocalCluster

from bayeszoo import bo


def objective(params: dict[str, float]) -> float:
    time.sleep(0.2)  # stands in for real work
    return (params["x"] - 0.3) ** 2 + (params["y"] + 0.5) ** 2


if __name__ == "__main__":  # the workers import this file
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its status pages: any free port
    )
    with cluster, Client(cluster) as client:
        study = bo.Study({"x": bo.Float(-1, 1), "y": bo.Float(-1, 1)}, seed=0)
        # Without pure=False, Dask may answer a repeated point from its cache.
        study.optimize(objective, 24, executor=client.get_executor(pure=False), workers=2)
    print(f"Best value {study.best.value:.4f} at {study.best.params}")
