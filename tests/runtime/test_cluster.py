"""A real Ray cluster of two nodes on loopback."""

import contextlib
import importlib.util
import io
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from samples import series

import foreloom as fl

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not importlib.util.find_spec("ray"), reason="needs Linux and the ray extra"
)
FORELOOM = [sys.executable, "-m", "foreloom"]
NODES = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
cluster.add_node(num_cpus=1, include_dashboard=False, _system_config={"health_check_period_ms": 1000})
second = cluster.add_node(num_cpus=1)
print("ready", cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
"""
BYSTANDER = """
import pathlib, sys, time
from foreloom.runtime.executor import open_pool

with open_pool(None, None, sys.argv[1]):
    import ray

    pathlib.Path("joined").touch()
    while all(node["Alive"] for node in ray.nodes()):
        time.sleep(0.2)
    time.sleep(1)  # The notice of the death is sent just after it is recorded.
"""
OTHER_VERSIONS = """
import sys, ray, foreloom as fl
from foreloom.runtime.executor import open_pool

for owner, name, version in [(ray, "__version__", "2.0.1"), (sys, "version_info", (3, 11, 99))]:
    real = getattr(owner, name)
    setattr(owner, name, version)
    try:
        open_pool(None, None, sys.argv[1]).__enter__()
    except fl.SettingError as error:
        print(error)
    setattr(owner, name, real)
"""


def family(process):
    try:
        return [root := psutil.Process(process.pid), *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def kill(process):
    for member in family(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


def listening(*processes):
    """The addresses on which these processes, and all that they started, accept connections."""
    pids = {member.pid for process in processes for member in family(process)}
    return {each.laddr.ip for each in psutil.net_connections("tcp") if each.status == "LISTEN" and each.pid in pids}


def wait_for(condition, *processes):
    limit = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < limit
        assert all(process.poll() is None for process in processes)
        time.sleep(0.05)


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, contextlib.ExitStack() as cleanup:
        # Without this file, a head node asks cloud metadata services where it is, even with usage reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        user = os.environ | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
        }
        on_loopback = user | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        on_loopback["RAY_memory_monitor_refresh_ms"] = "0"  # Or other programs' memory could get a worker killed.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        nodes = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", NODES], env=on_loopback, **pipes))
        cleanup.callback(kill, nodes)
        _, address, second = next(line for line in nodes.stdout if line.startswith("ready")).split()
        yield address, user, nodes, psutil.Process(int(second))


def test_a_search_loses_no_trial_when_a_node_is_killed_and_refits_run_there_too(cluster, tmp_path):
    address, environment, nodes, second = cluster
    series(20_000, "h").to_csv(tmp_path / "data.csv", index=False)
    study, options = tmp_path / "s", {"cwd": tmp_path, "env": environment, "text": True, "stdout": subprocess.PIPE}
    line = (
        f"tune data.csv --horizon 2 --model ridge --lookback 24 --trials 30 --study s --out trials.csv --ray {address}"
    )

    def second_is_training():
        with contextlib.suppress(psutil.NoSuchProcess):
            return any("ray::_work" in "".join(member.cmdline()) for member in family(second))

    with contextlib.ExitStack() as cleanup:

        def start(command, **more):
            process = cleanup.enter_context(subprocess.Popen(command, **options, **more))
            cleanup.callback(kill, process)
            return process

        bystander = start([sys.executable, "-c", BYSTANDER, address], stderr=subprocess.STDOUT)
        wait_for((tmp_path / "joined").exists, bystander)
        search = start(FORELOOM + line.split())
        wait_for(lambda: study.exists() and b'"outcome"' in study.read_bytes() and second_is_training(), search)
        psutil.Process(search.pid).suspend()  # Or a busy machine could finish the search before the node is killed.
        addresses = listening(search, nodes)
        kill(second)
        ended_before = study.read_bytes().count(b'"outcome"')
        psutil.Process(search.pid).resume()
        search.communicate(timeout=240)
        printed = bystander.communicate(timeout=240)[0]
    assert (bystander.returncode, printed) == (0, "")
    assert search.returncode == 0
    assert ended_before < 30
    assert pd.read_csv(tmp_path / "trials.csv").outcome.tolist() == ["finished"] * 30
    assert addresses
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

    line = f"backtest data.csv --horizon 2 --model ridge --windows 2 --refit --ray {address}"
    there = pd.read_csv(io.StringIO(subprocess.run(FORELOOM + line.split(), check=True, **options).stdout))
    here = fl.backtest(tmp_path / "data.csv", horizon=2, models="ridge", windows=2, refit=True).scores
    assert there.mae.tolist() == pytest.approx(here.mae.tolist())


def test_another_version_of_ray_or_python_is_a_clear_error(cluster):
    address, environment, *_ = cluster
    environment = environment | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    command = [sys.executable, "-c", OTHER_VERSIONS, address]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert (ran.returncode, ran.stderr) == (0, "")
    of_ray, of_python = ran.stdout.splitlines()
    assert "Ray: 2.0.1" in of_ray
    assert "Python: 3.11.99" in of_python
    assert "use the cluster's own versions of Ray and Python" in of_ray


def test_an_absent_cluster_is_refused_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(fl.SettingError, match="Cannot join a Ray cluster"):
            fl.backtest(series(), horizon=2, ray=f"127.0.0.1:{closed.getsockname()[1]}")
