"""The scratch directory, the database server, the workloads, and our own service."""

import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .measure import Command, Sample, time_command

BINARY = Path("target/release/alsoviewed").resolve()
PREVIOUS_RELEASE = Path("target/bench/0.2.0/bin/alsoviewed").resolve()
TOOLS = Path("target/release/examples/bench-tools").resolve()
KEY = "benchmark"
ORIGIN = "https://opac.example.org"
API = "/v1/catalogs/main/"


def find_free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def fetch(address: str, path: str, body: object = None, timeout: float = 600, method: str | None = None) -> bytes:
    """A request with the admin key: by default a POST if there is a body."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://{address}{path}", data, {"Authorization": f"Bearer {KEY}"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=timeout) as response:
        content: bytes = response.read()
    return content


@contextmanager
def run_server(command: Command, address: str, path: str, env: dict[str, str] | None = None) -> Iterator[int]:
    """A server's process id, from when it responds at `path` until the block ends."""
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                try:
                    fetch(address, path)
                    break
                except OSError:
                    if process.poll() is not None:
                        raise
                    time.sleep(0.005)
            yield process.pid
        finally:
            process.terminate()


@dataclass
class Workload:
    directory: Path
    facts: dict[str, Any]


@dataclass
class Service:
    address: str
    pid: int

    def recompute(self) -> Any:
        return json.loads(fetch(self.address, API + "recompute", {}))


@dataclass
class Database:
    env: dict[str, str]
    binary: Path = BINARY

    def run(self, *arguments: str | Path, keep_output: bool = True) -> Sample:
        return time_command([self.binary, *arguments], self.env, keep_output)

    def psql(self, *statements: str) -> Sample:
        commands = [part for statement in statements for part in ("-c", statement)]
        return time_command(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.env["DATABASE_URL"], *commands])

    @contextmanager
    def serve(self, *flags: str | Path) -> Iterator[Service]:
        address = find_free_address()
        with run_server([self.binary, "serve", "--listen", address, *flags], address, "/readyz", self.env) as pid:
            yield Service(address, pid)

    def sample_listed_ids(self, entries: int, max_count: int = 20_000) -> list[str]:
        """Ids from all over the catalogue whose lists have at least so many entries."""
        rows = (line.split(",") for line in self.run("export", "lists").output.splitlines())
        ids = [cells[0] for cells in rows if cells[1] == str(entries)]
        return ids[:: max(1, len(ids) // max_count)][:max_count]


class Harness:
    """Everything that it starts or writes ends with `stack`."""

    def __init__(self, stack: ExitStack) -> None:
        self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="alsoviewed-bench-")))
        self.workloads: dict[tuple[float, str], Workload] = {}
        self.env = {
            name: value for name, value in os.environ.items() if not name.startswith(("ALSOVIEWED", "DATABASE"))
        }
        # The embedded server, with fsync on, serves us and the SQL peers alike.
        hold: Command = [BINARY, "--data-dir", self.directory / "data", "database", "sh", "-c", "echo $PGHOST; cat"]
        holder = stack.enter_context(
            subprocess.Popen(hold, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        assert holder.stdout
        self.socket = holder.stdout.readline().decode().strip()

    @property
    def postgres(self) -> int:
        return int((self.directory / "data/postgres/data/postmaster.pid").read_text().split()[0])

    def create_workload(self, scale: float = 1, shape: str = "typical") -> Workload:
        if (scale, shape) not in self.workloads:
            directory = self.directory / f"{shape}-{scale}"
            directory.mkdir()
            self.workloads[scale, shape] = Workload(
                directory, time_command([TOOLS, "generate", directory, str(scale), shape]).json()
            )
            os.sync()
        return self.workloads[scale, shape]

    def create_database(self, name: str = "ours") -> Database:
        """Recreates the database `name`, with nothing left for the server to write."""

        def settings(database: str) -> dict[str, str]:
            return self.env | {
                "DATABASE_URL": f"postgres:///{database}?host={self.socket}&user=postgres",
                "ALSOVIEWED_ADMIN_KEY": KEY,
                "ALSOVIEWED_SECRET": KEY,
                "ALSOVIEWED_CATALOGS__MAIN__ORIGINS": ORIGIN,
                "ALSOVIEWED_CATALOGS__MAIN__URL_TEMPLATE": ORIGIN + "/Record/{id}",
            }

        Database(settings("postgres")).psql(
            f"DROP DATABASE IF EXISTS {name} (FORCE)", f"CREATE DATABASE {name}", "CHECKPOINT"
        )
        return Database(settings(name))

    def create_university_database(self, name: str = "ours", binary: Path = BINARY, shape: str = "typical") -> Database:
        """A workload with titles and lists, with no pending work."""
        database, directory = Database(self.create_database(name).env, binary), self.create_workload(1, shape).directory
        database.run("import", "sessions", directory / "dated.csv", "--no-pass")
        database.run("import", "documents", directory / "titles.csv")
        database.psql("VACUUM ANALYZE", "CHECKPOINT")
        return database
