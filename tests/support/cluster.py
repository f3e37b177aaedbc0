"""A real Ray cluster that can reach nothing: it and its engines live in namespaces of their own, with loopback alone.

Two processes there take calls from the test. `User` starts engines. `Nodes` starts Ray, and cannot see the user's
folder, so whatever a worker reads has travelled through Ray. Everything inside ends with the sandbox.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import traceback
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import psutil

_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
_PROGRAM = [sys.executable, "-m", "tests.support.cluster"]
_PROMPT = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "gcs_rpc_server_reconnect_timeout_s": 5,
    "worker_niceness": 0,
}
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def why_no_sandbox():
    if not shutil.which("unshare"):
        return "Ray is tested only in a network namespace, and there is no unshare here"
    trial = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return trial.returncode and f"Ray is tested only in a network namespace: {trial.stderr.strip()}"


class _Proxy:
    def __init__(self, connection):
        self._connection = connection

    def __getattr__(self, method):
        def call(*arguments, **options):
            self._connection.send((method, arguments, options))
            assert self._connection.poll(240), f"{method} never returned"
            failure, result = self._connection.recv()
            assert not failure, failure
            return result

        return call


@contextmanager
def sandbox(hidden, scratch):
    """Yields the user and the nodes. The nodes see `hidden` as empty, and have `scratch` as their TMPDIR."""
    (user, its_user), (nodes, its_nodes) = Pipe(), Pipe()
    descriptors = [its_user.fileno(), its_nodes.fileno()]
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # short, as Ray's sockets lie under it
        variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_TMPDIR": home}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        reaper = ["sh", "-c", '"$@"; exit', "sh"]
        process = subprocess.Popen(
            [*_UNSHARE, *reaper, *_PROGRAM, "user", *map(str, (*descriptors, hidden, scratch))],
            cwd=Path(__file__).parents[2],
            env={**inherited, **variables, "HOME": home},
            pass_fds=descriptors,
        )
        its_user.close()
        its_nodes.close()
        try:
            yield _Proxy(user), _Proxy(nodes)
        finally:
            user.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
            process.wait()


class User:
    def set_variables(self, **variables):
        """For engines started from now on."""
        os.environ.update(variables)

    def control(self, action, path, *arguments):
        from framing.engine.services import control
        from framing.engine.store.database import Database

        with closing(Database(path)) as db:
            return getattr(control, action)(db, *arguments)

    def closed_address(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            return f"127.0.0.1:{server.getsockname()[1]}"


class Nodes:
    def start(self):
        """A head with nothing to train on, as the user's machine would be. Returns its address and its variables."""
        from ray.cluster_utils import Cluster

        self.cluster, self.nodes = Cluster(), []
        self.cluster.add_node(num_cpus=0, include_dashboard=False, _system_config=_PROMPT)
        return self.cluster.address, {name: value for name, value in os.environ.items() if name == "RAY_AUTH_MODE"}

    def add(self, **resources):
        self.nodes.append(self.cluster.add_node(**resources))

    def count(self):
        return len(self.nodes)

    def kill_worker(self, pid):
        psutil.Process(pid).kill()

    def kill_node_of(self, pid):
        ancestors = {process.pid for process in psutil.Process(pid).parents()}
        (node,) = (node for node in self.nodes if _raylet(node).pid in ancestors)
        self.nodes.remove(node)
        self._pull_the_plug(node)

    def kill_all(self):
        for node in (*self.nodes, self.cluster.head_node):
            self._pull_the_plug(node)
        self.nodes = []

    def listing(self, folder):
        return list(Path(folder).iterdir())

    def claim(self, **facts):
        """Change what the cluster says of its own versions. Returns what it said before."""
        store, key = self.cluster.head_node.get_gcs_client(), b"CLUSTER_METADATA"
        before = json.loads(store.internal_kv_get(key, namespace=b"cluster"))
        store.internal_kv_put(key, json.dumps(before | facts).encode(), True, namespace=b"cluster")
        return before

    def _pull_the_plug(self, node):
        raylet = _raylet(node)
        for process in (raylet, *raylet.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.cluster.remove_node(node, allow_graceful=False)


def _raylet(node):
    return psutil.Process(node.all_processes["raylet"][0].process.pid)


def _serve(servant, descriptor):
    connection = Connection(int(descriptor))
    with suppress(EOFError):
        while True:
            method, arguments, options = connection.recv()
            try:
                connection.send(("", getattr(servant, method)(*arguments, **options)))
            except Exception:
                connection.send((traceback.format_exc(), None))


def _be_user(descriptor, for_nodes, hidden, scratch):
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    assert [name for name, state in psutil.net_if_stats().items() if state.isup] == ["lo"]
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    variables = {**os.environ, "TMPDIR": scratch}
    subprocess.Popen([*hide, *_PROGRAM, "nodes", for_nodes], pass_fds=[int(for_nodes)], env=variables)
    os.close(int(for_nodes))
    _serve(User(), descriptor)


if __name__ == "__main__":
    if sys.argv[1] == "user":
        _be_user(*sys.argv[2:])
    else:
        _serve(Nodes(), sys.argv[2])
