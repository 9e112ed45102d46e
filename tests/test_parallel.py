import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from dulcet import parallel
from tests.servers import wait_for

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
# In a process of its own, since one with other threads does not fork.
PRELUDE = """
import os, time, warnings
from dulcet import parallel
from dulcet.errors import AudioError, DulcetError
parallel.usable_cores = lambda: 3
"""


def start(program):
    command = [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(program)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return psutil.Popen(command, text=True, start_new_session=True, **pipes)


def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_CGROUP_LIMIT", limit := tmp_path / "cpu.max")
    limit.write_text("max 100000\n")
    assert parallel.usable_cores() >= 1
    limit.write_text("50000 100000\n")
    assert parallel.usable_cores() == 0.5


@on_linux
@pytest.mark.parametrize("may_fork", [True, False])
def test_results_errors_and_warnings_come_back_in_order(may_fork):
    output, errors = start(f"""
        def job(number):
            time.sleep(0.02 * (number % 3))
            if number == 4:
                raise AudioError("bad", code="too_long")
            if number == 7:
                warnings.warn("damaged")
            return number, os.getpid()

        futures = list(parallel.in_order(job, range(40), may_fork={may_fork}))
        print(futures.pop(4).exception().code, *(each.result()[0] for each in futures))
        print(os.getpid() in {{each.result()[1] for each in futures}})
    """).communicate(timeout=60)
    numbers = [str(number) for number in range(40) if number != 4]
    assert output.split() == ["too_long", *numbers, str(not may_fork)]
    assert errors.count("UserWarning: damaged") == 1


@on_linux
def test_a_killed_worker_gives_a_clear_error():
    output, _ = start("""
        try:
            list(parallel.in_order(lambda _: os._exit(1), range(5)))
        except DulcetError as error:
            print(error)
    """).communicate(timeout=60)
    assert "a worker process was killed" in output


@on_linux
@pytest.mark.parametrize("how", ["killed", "interrupted"])
def test_no_worker_outlives_its_parent(how):
    with start("""
        try:
            for future in parallel.in_order(time.sleep, [0, 600, 600, 600]):
                print("begun")
        except KeyboardInterrupt:
            pass
    """) as parent:
        parent.stdout.readline()
        workers = parent.children()
        if how == "killed":
            parent.kill()
        else:
            os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=60)[1] == ""
    assert len(workers) == 3
    wait_for(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))


@on_linux
@pytest.mark.parametrize("may_fork", [True, False])
def test_workers_do_not_each_start_a_blas_thread_for_every_core(may_fork):
    output, errors = start(f"""
        import numpy
        from threadpoolctl import threadpool_info, threadpool_limits

        def threads(_):
            return max(each["num_threads"] for each in threadpool_info())

        threadpool_limits(2)
        futures = parallel.in_order(threads, range(3), may_fork={may_fork})
        print(*(each.result() for each in futures), threads(None))
    """).communicate()
    assert (output, errors) == ("1 1 1 2\n", "")


@on_linux
def test_a_worker_never_collects_its_parents_garbage():
    # Freeing something that has threads, as PyAV's filters do, would wait for them for ever.
    output, errors = start("""
        import gc

        class Garbage:
            def __del__(self):
                print("freed by the parent:", os.getpid() == parent)

        gc.disable()
        parent, cycle = os.getpid(), Garbage()
        cycle.itself = cycle
        del cycle
        list(parallel.in_order(lambda _: gc.collect(), range(3)))
        gc.collect()
        print("done")
    """).communicate()
    assert (output, errors) == ("freed by the parent: True\ndone\n", "")
