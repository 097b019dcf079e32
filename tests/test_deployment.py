"""The files in config/ and the API's description, against the real programs that read them."""

import json
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.error
import urllib.request
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / "config"
BINARY = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/alsoviewed"
KEY, ORIGIN = "the-admin-key", "https://opac.example.org"
HEADERS = {"Authorization": f"Bearer {KEY}", "Origin": ORIGIN, "User-Agent": "Mozilla/5.0 Gecko/20100101 Firefox/128.0"}


def find_free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def fetch(url: str, body: object = None, **headers: str) -> tuple[int, str]:
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, data, HEADERS | headers), timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


class Deployment(unittest.TestCase):
    def start(self, *command: str | Path, ready: str, **env: str) -> None:
        # Apache signals its whole process group when it stops.
        process = subprocess.Popen(command, env=os.environ | env, stderr=subprocess.DEVNULL, start_new_session=True)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        wait_until(lambda: fetch(ready)[0] == 200)

    def check(self, *command: str | Path, **options: Any) -> None:
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=self.directory, **options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="alsoviewed-deployment-")))
        self.address = find_free_address()
        self.api = f"http://{self.address}/v1/catalogs/main/"
        self.start(
            *(BINARY, "serve", "--listen", self.address, "--data-dir", self.directory / "data"),
            ready=f"http://{self.address}/readyz",
            DATABASE_URL="",
            ALSOVIEWED_ADMIN_KEY=KEY,
            ALSOVIEWED_CATALOGS__MAIN__ORIGINS=ORIGIN,
        )
        fetch(self.api + "events", [{"session_id": s, "document_id": d} for s in range(3) for d in ("b16", "b17")])
        self.assertEqual(fetch(self.api + "recompute", {})[0], 200)

    def copy_config(self, name: str, placeholder: str) -> Path:
        """A copy of a file in config/ that points at this test's service."""
        copy = self.directory / Path(name).name
        copy.write_text((CONFIG / name).read_text().replace(placeholder, self.address))
        return copy

    def check_sub_path(self, base: str) -> None:
        self.assertIn('"b17"', fetch(base + "v1/catalogs/main/recommendations?document=b16")[1])
        self.assertIn('href="admin/style.css"', fetch(base + "admin")[1])
        paths = ("widget.js", "admin/style.css", "admin/", "docs", "metrics")
        self.assertEqual([fetch(base + path)[0] for path in paths], [200, 200, 200, 200, 403])
        # The client's address must get through the proxy, or a malformed one would go unnoticed.
        views = base + "v1/catalogs/main/views"
        responses = [
            fetch(views, {"document_id": "b16"}, **{"X-Forwarded-For": hop})[1] for hop in ("192.0.2.1", "none")
        ]
        self.assertEqual([json.loads(response).get("reason") for response in responses], [None, "no_address"])
        batch = [{"session_id": "s" * 500, "document_id": "b16"}] * 4_000
        self.assertEqual(fetch(base + "v1/catalogs/main/events", batch)[0], 200)
        fetch(base.removesuffix("alsoviewed/") + "elsewhere")
        wait_until(lambda: "elsewhere" in (self.directory / "access.log").read_text())
        self.assertNotIn("b16", (self.directory / "access.log").read_text())

    def test_nginx_under_a_sub_path(self) -> None:
        proxy = find_free_address()
        temporary = "".join(f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.directory / "main.conf").write_text(
            f"daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}} http {{ {temporary}"
            f"access_log access.log; server {{ listen {proxy}; include {self.copy_config('nginx.conf', '127.0.0.1:8080')}; }} }}"
        )
        self.start(
            "/usr/sbin/nginx", "-p", self.directory, "-c", "main.conf", ready=f"http://{proxy}/alsoviewed/readyz"
        )
        self.check_sub_path(f"http://{proxy}/alsoviewed/")

    def test_apache_under_a_sub_path(self) -> None:
        proxy = find_free_address()
        modules = ("mpm_event", "authz_core", "proxy", "proxy_http")
        (self.directory / "main.conf").write_text(
            "".join(f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n" for name in modules)
            + f"ServerName localhost\nListen {proxy}\nPidFile apache.pid\nErrorLog error.log\nUser nobody\nGroup nogroup\n"
            + f'LogFormat "%h %r" combined\n<VirtualHost *>\nInclude {self.copy_config("apache.conf", "127.0.0.1:8080")}\n</VirtualHost>\n'
        )
        command: list[str | Path] = ["/usr/sbin/apache2", "-d", self.directory, "-f", "main.conf", "-DFOREGROUND"]
        self.start(*command, ready=f"http://{proxy}/alsoviewed/readyz", APACHE_LOG_DIR=str(self.directory))
        self.check_sub_path(f"http://{proxy}/alsoviewed/")

    def test_pgbouncer_in_session_mode(self) -> None:
        self.check(BINARY, "--data-dir", self.directory / "data", "database", "createdb", "pooled")
        pooler, address, sockets = find_free_address(), find_free_address(), self.directory / "data/postgres"
        for directory in (self.directory, sockets.parent):
            directory.chmod(0o755)
        (self.directory / "users.txt").write_text('"postgres" ""')
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\npooled = host={sockets}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooler.split(':')[1]}\n"
            f"unix_socket_dir =\npool_mode = session\nauth_type = trust\nauth_file = {self.directory}/users.txt\n"
        )
        command: list[str | Path] = ["/usr/sbin/pgbouncer", self.directory / "pgbouncer.ini"]
        process = subprocess.Popen(command, user=sockets.stat().st_uid, stderr=subprocess.DEVNULL)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        url = f"postgres://postgres@{pooler}/pooled"
        wait_until(
            lambda: subprocess.run(["psql", url, "-c", "SELECT"], capture_output=True, check=False).returncode == 0
        )
        keys = {"ALSOVIEWED_ADMIN_KEY": KEY, "ALSOVIEWED_SECRET": KEY}
        self.start(BINARY, "serve", "--listen", address, ready=f"http://{address}/readyz", DATABASE_URL=url, **keys)
        api = f"http://{address}/v1/catalogs/main/"
        fetch(api + "events", [{"session_id": s, "document_id": d} for s in range(3) for d in ("a", "b")])
        self.assertEqual(fetch(api + "recompute", {})[0], 200)
        self.assertIn('"b"', fetch(api + "recommendations?document=a")[1])

    def test_a_certificate_that_cannot_be_read_gets_its_remedy(self) -> None:
        # A version 1 certificate, which OpenSSL's own tools no longer write.
        key = rsa.generate_private_key(65537, 2048)
        name, now = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "db")]), datetime.now(UTC)
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        der = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)
        whole, signed = (int.from_bytes(der[at : at + 2]) - 5 for at in (2, 6))
        without_version = der[:2] + whole.to_bytes(2) + der[4:6] + signed.to_bytes(2) + der[13:]
        private = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (self.directory / "server.pem").write_text(private.decode() + ssl.DER_cert_to_PEM_cert(without_version))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.directory / "server.pem")

        with socket.create_server(("127.0.0.1", 0)) as server:
            env = os.environ | {"DATABASE_URL": f"postgres://user@127.0.0.1:{server.getsockname()[1]}/db"}
            with subprocess.Popen([BINARY, "recompute"], env=env, stderr=subprocess.PIPE, text=True) as process:
                with server.accept()[0] as client, self.assertRaises(OSError):
                    # PostgreSQL's answer to the request for TLS.
                    client.recv(8)
                    client.send(b"S")
                    context.wrap_socket(client, server_side=True)
                self.assertRegex(process.communicate()[1], "version 3 certificate.*sslmode=disable")

    def test_promtool_accepts_the_metrics_and_the_alerts(self) -> None:
        self.check("promtool", "check", "metrics", input=fetch(f"http://{self.address}/metrics")[1])
        self.check("promtool", "test", "rules", CONFIG / "monitoring/alerts.test.yml")

    def test_every_dashboard_query_finds_data_in_prometheus(self) -> None:
        web, settings = find_free_address(), self.copy_config("monitoring/prometheus.yml", "alsoviewed:8080")
        settings.write_text(settings.read_text().replace("15s", "1s"))
        self.copy_config("monitoring/alerts.yml", "alsoviewed:8080")
        flags = (
            f"--config.file={settings}",
            f"--web.listen-address={web}",
            f"--storage.tsdb.path={self.directory}/series",
        )
        self.start("prometheus", *flags, ready=f"http://{web}/-/ready")

        def has_numbers(query: str) -> bool:
            fetch(self.api + "feedback", {"kind": "impression", "document_id": "b16"})
            status, response = fetch(f"http://{web}/api/v1/query?{urlencode({'query': query})}")
            self.assertEqual(status, 200, response)
            return any(series["value"][1] != "NaN" for series in json.loads(response)["data"]["result"])

        for panel in json.loads((CONFIG / "monitoring/grafana-dashboard.json").read_text())["panels"]:
            for target in panel["targets"]:
                with self.subTest(target["expr"]):
                    wait_until(lambda: has_numbers(target["expr"]))  # noqa: B023

    def test_schemathesis_passes(self) -> None:
        headers = [f"--header={name}: {value}" for name, value in HEADERS.items()]
        self.check(
            *(Path(sys.executable).with_name("schemathesis"), "--config-file", ROOT / "tests/schemathesis.toml", "run"),
            *(f"http://{self.address}/openapi.json", f"--url=http://{self.address}", *headers),
        )
