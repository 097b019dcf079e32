"""Each main job beside its peers, on the university workload."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .harness import API, BINARY, KEY, TOOLS, Database, Harness, fetch, find_free_address, run_server
from .measure import (
    LOAD_SECONDS,
    Command,
    Sample,
    build_cycling_script,
    extract_number,
    format_lower_target,
    format_upper_target,
    measure_load,
    print_header,
    print_row,
    run_alternately,
    run_wrk,
    time_command,
    time_with_processes,
)

PEERS = [sys.executable, str(Path(__file__).with_name("peers.py"))]


def run(harness: Harness) -> None:
    print(harness.create_workload().facts, "\n")
    print_header("Job", "alsoviewed", "Peer", "Result")
    bench_in_memory(harness)
    bench_import(harness)
    database = harness.create_university_database()
    bench_recompute(harness, database)
    bench_reads(harness, database)
    bench_ingest(harness)
    bench_drain(harness)


def run_self_timed(command: Command) -> Sample:
    """For a command that loads its input first, and reports how long the job itself took."""
    sample = time_command(command)
    return replace(sample, seconds=sample.json()["seconds"])


def bench_in_memory(harness: Harness) -> None:
    directory = harness.create_workload().directory
    ours, topn, implicit = run_alternately(
        lambda: run_self_timed([TOOLS, "kernel", directory]),
        lambda: run_self_timed([*PEERS, "sparse_dot_topn", directory]),
        lambda: run_self_timed([*PEERS, "implicit", directory]),
    )

    def format_comparison(ours: Sample, peer: Sample) -> str:
        return f"speed {format_lower_target(peer.seconds / ours.seconds, 3)}, memory {format_upper_target(ours.mib / peer.mib, 0.5)}"

    print_row("Baskets in memory to all lists", ours, f"sparse_dot_topn: {topn}", format_comparison(ours, topn))
    print_row("", "", f"implicit: {implicit}", f"speed {implicit.seconds / ours.seconds:.1f}×")
    ours, polars = run_alternately(
        lambda: time_command([BINARY, "compute", directory / "sessions.csv"], harness.env, keep_output=False),
        lambda: time_command([*PEERS, "polars", directory], keep_output=False),
    )
    print_row("`compute`, CSV to CSV", ours, f"polars and sparse_dot_topn: {polars}", format_comparison(ours, polars))


def time_with_server(harness: Harness, client: Command, env: dict[str, str] | None = None) -> Sample:
    """A client's run, with the database server's CPU added to its own."""
    runs = []
    server = time_with_processes([harness.postgres], lambda: runs.append(time_command(client, env)))
    return replace(runs[0], cpu=runs[0].cpu + server.cpu)


def psql(database: Database, statement: str) -> Command:
    return ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", database.env["DATABASE_URL"], "-c", statement]


def create_views_table(harness: Harness, constraint: str = "") -> Database:
    database = harness.create_database("peer")
    database.psql(f"CREATE TABLE views (session_id text, document_id text{constraint})")
    return database


def bench_import(harness: Harness) -> None:
    workload, sizes = harness.create_workload(), []
    file = workload.directory / "sessions.csv"

    def run_ours() -> Sample:
        database = harness.create_database()
        sample = time_with_server(harness, [BINARY, "import", "sessions", file, "--no-pass"], database.env)
        sizes.append(int(database.psql("SELECT pg_total_relation_size('baskets')").output))
        return sample

    mine, copy = run_alternately(
        run_ours,
        lambda: time_with_server(harness, psql(create_views_table(harness), rf"\copy views FROM {file} CSV HEADER")),
    )
    print_row(
        "`import sessions`, without its pass",
        mine,
        rf"`\copy`: {copy}",
        f"time {format_upper_target(mine.seconds / copy.seconds, 2)}",
    )
    print_row(
        "Disk for baskets",
        f"{max(sizes) / 2**20:,.0f} MiB",
        "",
        format_upper_target(max(sizes) / workload.facts["views"], 30, " B a view"),
    )


def bench_recompute(harness: Harness, database: Database) -> None:
    peer = create_views_table(harness)
    peer.psql(
        rf"\copy views FROM {harness.create_workload(0.1).directory / 'sessions.csv'} CSV HEADER",
        """CREATE TABLE numbered AS SELECT dense_rank() OVER (ORDER BY session_id)::int AS session,
                                           substr(document_id, 2)::int AS document FROM views""",
        "CREATE INDEX ON numbered (session, document)",
        "VACUUM ANALYZE",
    )
    self_join = """
        SET work_mem = '1GB'; DROP TABLE IF EXISTS lists;
        CREATE TABLE lists AS SELECT * FROM (
            SELECT a.document, b.document AS other,
                   row_number() OVER (PARTITION BY a.document ORDER BY count(*) DESC, b.document) AS rank
            FROM numbered a JOIN numbered b ON a.session = b.session AND a.document <> b.document
            GROUP BY a.document, b.document HAVING count(*) >= 3
        ) ranked WHERE rank <= 50"""
    with database.serve() as service:

        def run_ours() -> Sample:
            # So that every list is written and fetched, as in a first pass.
            database.psql("DELETE FROM blocks WHERE kind IN ('lists', 'popularity')")
            return time_with_processes([service.pid, harness.postgres], service.recompute)

        mine, join = run_alternately(run_ours, lambda: time_with_server(harness, psql(peer, self_join)))
    print_row(
        "Whole pass, database to lists served",
        mine,
        f"SQL self-join on a tenth: {join}",
        f"time {format_upper_target(mine.seconds / join.seconds, 0.5)}",
    )


def bench_reads(harness: Harness, database: Database) -> None:
    ids, files, peer = (
        database.sample_listed_ids(5, 10_000),
        harness.directory / "static",
        harness.create_database("peer"),
    )
    paths = [f"{API}recommendations?document={document}" for document in ids]
    many = [f"{API}recommendations?document={document}" for document in database.sample_listed_ids(5, 150_000)]
    nginx_address, axum_address = find_free_address(), find_free_address()
    files.mkdir(exist_ok=True)
    harness.directory.chmod(0o711)
    (harness.directory / "nginx.conf").write_text(f"""
        daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; keepalive_requests 1000000000; default_type application/json;
                client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
                server {{ listen {nginx_address} reuseport; root static;
                          location /cached/ {{ alias static/; open_file_cache max=15000; }} }} }}
        worker_rlimit_nofile 16000;""")
    with database.serve("--no-worker") as service:
        responses = [fetch(service.address, path).decode() for path in paths]
        for document, response in zip(ids, responses, strict=True):
            (files / document).write_text(response)
        (harness.directory / "ready.tsv").write_text(
            "".join(f"{d}\t{response}\n" for d, response in zip(ids, responses, strict=True))
        )
        peer.psql(
            "CREATE TABLE ready (id text PRIMARY KEY, json text)",
            rf"\copy ready FROM {harness.directory}/ready.tsv",
            "VACUUM ANALYZE",
        )
        with (
            run_server(
                ["/usr/sbin/nginx", "-p", harness.directory, "-c", "nginx.conf"], nginx_address, f"/{ids[0]}"
            ) as nginx,
            run_server([TOOLS, "baseline", peer.env["DATABASE_URL"], axum_address], axum_address, "/bare") as axum,
        ):

            def create_peer_runner(pids: list[int], address: str, prefix: str) -> Callable[[], Sample]:
                return lambda: run_wrk(pids, address, build_cycling_script(prefix + document for document in ids))

            ours, fresh, filtered, static, cached, plain, tuned, bare = run_alternately(
                lambda: run_wrk([service.pid], service.address, build_cycling_script(paths)),
                lambda: run_wrk([service.pid], service.address, build_cycling_script(many)),
                lambda: run_wrk(
                    [service.pid], service.address, build_cycling_script(path + "&format=book" for path in many)
                ),
                *(create_peer_runner([nginx], nginx_address, prefix) for prefix in ("/", "/cached/")),
                *(
                    create_peer_runner([axum, harness.postgres], axum_address, prefix)
                    for prefix in ("/plain?", "/tuned?", "/bare?")
                ),
            )
    job = f"Read, {sum(map(len, responses)) // len(responses):,} B, {len(ids):,} lists"
    print_row(job, ours, f"nginx, static files: {static}", f"CPU {format_upper_target(ours.cpu / static.cpu, 0.85)}")
    print_row(
        "", "", f"nginx with `open_file_cache`: {cached}", f"CPU {format_upper_target(ours.cpu / cached.cpu, 0.85)}"
    )
    print_row("", "", f"axum with one SELECT: {plain}", f"requests {plain.seconds / ours.seconds:.2f}×")
    print_row("", "", f"the same with a tuned pool: {tuned}", f"requests {tuned.seconds / ours.seconds:.2f}×")
    print_row("", "", f"bare axum, constant bytes: {bare}", f"requests {bare.seconds / ours.seconds:.2f}× the limit")
    job = f"Read, {len(many):,} lists, too many to keep ready"
    print_row(job, fresh, "nginx, as above", f"CPU {format_upper_target(fresh.cpu / static.cpu, 0.85)}")
    print_row(
        "The same with a filter", filtered, "", f"CPU {format_upper_target(filtered.cpu / fresh.cpu, 1.3)} our own"
    )


def build_events_script(batch: int) -> str:
    """A wrk script whose every request has new events, five to a session."""
    return f"""
        local n, parts, head = 0, {{}}, nil
        for i = 0, {batch - 1} do
            parts[#parts + 1] = (i == 0 and "" or string.format('-%03d","document_id":"b%08d"}}\\n', i / 5, math.random(1e6)))
                .. '{{"session_id":"s'
        end
        parts[#parts + 1] = '-000","document_id":"b'
        request = function()
            n = n + 1
            local session = {1e9:.0f} + ({batch} == 1 and math.floor(n / 5) or n)
            local body = table.concat(parts, session) .. (10000000 + n * 7919 % 1000000) .. '"}}'
            head = head or "POST {API}events HTTP/1.1\\r\\nHost: x\\r\\nAuthorization: Bearer {KEY}\\r\\nContent-Length: "
                .. #body .. "\\r\\n\\r\\n"
            return head .. body
        end"""


def pgbench(harness: Harness, database: Database, statement: str, clients: int, units_each: int) -> Sample:
    script = harness.directory / "pgbench.sql"
    script.write_text(f"\\set s random(1, 1000000000)\n\\set d random(1, 1000000)\n{statement};")
    command: Command = ["pgbench", "-n", "-Mprepared", f"-c{clients}", f"-T{LOAD_SECONDS}", "-f", script]
    return measure_load(
        [harness.postgres], [*command, database.env["DATABASE_URL"]], r"actually processed: (\d+)", units_each
    )


def bench_ingest(harness: Harness) -> None:
    """The worker runs meanwhile, as it would for a user."""
    drain_rates = []

    def run_ours(batch: int, connections: int) -> Sample:
        database = harness.create_database()
        with database.serve() as service:
            started = time.perf_counter()
            sample = run_wrk(
                [service.pid, harness.postgres], service.address, build_events_script(batch), batch, connections
            )
            while database.psql("SELECT count(*) FROM inbox").output.strip() != "0":
                time.sleep(0.1)
            drain_rates.append(
                extract_number(r"(\d+) requests in", sample.output) * batch / (time.perf_counter() - started)
            )
        return sample

    single = "INSERT INTO views VALUES (:s, :d)"
    mine, theirs = run_alternately(
        lambda: run_ours(1, 64), lambda: pgbench(harness, create_views_table(harness), single, 64, 1)
    )
    print_row(
        "One durable event a request",
        mine,
        f"pgbench, one INSERT: {theirs}",
        f"events {format_lower_target(theirs.seconds / mine.seconds, 1.5)}",
    )

    drain_rates.clear()
    unique = ", UNIQUE (session_id, document_id)"
    batch = "INSERT INTO views SELECT :s || '-' || i / 5, 'b' || (:d + i * 7919) % 1000000 FROM generate_series(0, 999) i ON CONFLICT DO NOTHING"
    mine, theirs = run_alternately(
        lambda: run_ours(1_000, 8), lambda: pgbench(harness, create_views_table(harness, unique), batch, 8, 1_000)
    )
    rate = sorted(drain_rates)[1]
    print_row(
        "Batches of 1,000 events",
        f"{mine}; into baskets at {rate / 1e3:,.0f}k/s",
        f"de-duplicating INSERT: {theirs}",
        f"events {format_lower_target(theirs.seconds / mine.seconds, 4)}, into baskets {format_lower_target(rate * theirs.seconds, 1)}",
    )


def bench_drain(harness: Harness) -> None:
    """A backlog of one-event rows, as a worker finds it after an outage."""
    rows, database = 2_000_000, harness.create_database()
    with database.serve("--no-worker") as service:
        run_wrk([service.pid], service.address, build_events_script(1), 1, 1)
    # Bytes 1 and 2 are part of the session's key, so each copy is of another session.
    database.psql(
        "INSERT INTO inbox (catalog, messages, format, payload) SELECT catalog, messages, format,"
        " set_byte(set_byte(payload, 1, 128 + copy % 128), 2, 128 + copy / 128)"
        f" FROM generate_series(1, {rows} / (SELECT count(*) FROM inbox)::int) copy, inbox"
    )
    waiting = int(database.psql("SELECT count(*) FROM inbox").output)
    with database.serve():
        started = time.perf_counter()
        while database.psql("SELECT max(id) FROM inbox").output.strip():
            time.sleep(0.1)
        rate = waiting / (time.perf_counter() - started)
    assert database.psql("SELECT count(*) FROM set_aside").output.strip() == "0"
    print_row(
        "Draining a backlog of one-event rows",
        f"{rate / 1e3:,.0f}k/s",
        "",
        f"{format_lower_target(rate / 1e5, 1)} 100,000 a second",
    )
