import socket

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from cosmogain.common.mpi import MPIPool


@pytest.mark.parametrize(("hosts", "chosen", "threads"), [("aaaa", "", 2), ("abcd", "", 3), ("aaaa", "3", 3)])
def test_ranks_on_one_host_divide_its_cores(monkeypatch, hosts, chosen, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", chosen)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(socket, "gethostname", lambda: "a")
    monkeypatch.setattr(MPIPool, "_exchange", lambda _, mine: [(host, mine[1]) for host in hosts])
    with threadpool_limits(3), MPIPool().fair_threads():
        assert {pool["num_threads"] for pool in threadpool_info()} == {threads}
