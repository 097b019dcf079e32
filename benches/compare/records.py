"""Reading records, finding similar titles, and passes with works."""

import csv
import json
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from .harness import API, BINARY, PREVIOUS_RELEASE, TOOLS, Database, Harness, Service, fetch
from .measure import (
    Sample,
    format_lower_target,
    format_upper_target,
    print_header,
    print_row,
    read_memory_mib,
    run_alternately,
    time_call,
    time_command,
    time_with_processes,
)
from .table import PEERS, time_with_server


def run(harness: Harness) -> None:
    print_header("Job", "alsoviewed", "Peer", "Result")
    bench_similar_titles(harness)
    bench_marc(harness)
    bench_recomputations(harness)


def bench_similar_titles(harness: Harness) -> None:
    directory = harness.create_workload(0.3).directory
    env = harness.env | {"ALSOVIEWED_CATALOGS__MAIN__LISTS__LENGTH": "20"}
    ours, peer = run_alternately(
        lambda: time_command(
            [BINARY, "compute", "--documents", directory / "titles.csv", "--with-similar"], env, False
        ),
        lambda: time_command([*PEERS, "scikit-learn", directory], keep_output=False),
    )
    print_row(
        "20 similar titles for 300,000 records, CSV to CSV",
        ours,
        f"scikit-learn and sparse_dot_topn: {peer}",
        f"speed {format_lower_target(peer.seconds / ours.seconds, 4)}, memory {format_upper_target(ours.mib / peer.mib, 0.5)}",
    )


def bench_marc(harness: Harness) -> None:
    time_command([TOOLS, "marc", harness.directory, "0.1"])
    for name, file in (("MARC21", harness.directory / "records.mrc"), ("MARCXML", harness.directory / "records.xml")):
        command: list[str | Path] = [BINARY, "import", "documents", file, "--no-pass"]
        ours, peer = run_alternately(
            lambda: time_with_server(harness, command, harness.create_database().env),  # noqa: B023
            lambda: time_command([*PEERS, "pymarc", file]),  # noqa: B023
        )
        verdict = f"speed {format_lower_target(peer.seconds / ours.seconds, 10)}"
        print_row(f"100,000 {name} records, stored", ours, f"pymarc, reading alone: {peer}", verdict)
        file.unlink()


def time_recompute_after_view(harness: Harness, service: Service) -> Sample:
    event = {"session_id": time.time_ns(), "document_id": harness.create_workload().facts["bestseller"]}
    fetch(service.address, API + "events", event)
    return time_with_processes([service.pid, harness.postgres], service.recompute)


def time_rebuild(harness: Harness, database: Database, service: Service) -> Sample:
    database.psql("UPDATE passes SET report = report - 'survey'")
    return time_with_processes([service.pid, harness.postgres], service.recompute)


def measure_log_bytes(database: Database, task: Callable[[], Sample]) -> tuple[Sample, int]:
    """Returns the result of `task`, and the bytes of write-ahead log that it caused."""
    start = database.psql("SELECT pg_current_wal_lsn()").output.strip()
    sample = task()
    return sample, int(database.psql(f"SELECT pg_current_wal_lsn() - '{start}'").output)


def bench_recomputations(harness: Harness) -> None:
    for shape, share, max_ratio in (("summaries", "every record", 2), ("typical", "half of the records", 1.25)):
        database = harness.create_university_database(shape=shape)
        earlier = harness.create_university_database("earlier", PREVIOUS_RELEASE, shape)
        with database.serve() as service, earlier.serve() as previous:
            ours, theirs = run_alternately(
                partial(time_rebuild, harness, database, service), partial(time_rebuild, harness, earlier, previous)
            )
            verdict = f"time {format_upper_target(ours.seconds / theirs.seconds, max_ratio)}"
            print_row(f"A full rebuild, with a summary on {share}", ours, f"Release 0.2.0: {theirs}", verdict)
            if shape == "typical":
                ours, theirs = run_alternately(
                    partial(time_recompute_after_view, harness, service),
                    partial(time_recompute_after_view, harness, previous),
                )
                verdict = f"time {format_upper_target(ours.seconds / theirs.seconds, 1.15)}"
                print_row("A pass after new views", ours, f"Release 0.2.0: {theirs}", verdict)
                bench_new_record(harness, database, service)
    with database.serve() as service, database.serve("--no-worker") as replica:
        print_row("A replica of the university", "", "", format_upper_target(read_memory_mib(replica.pid), 600, " MiB"))
        bench_changes(service, replica, database.sample_listed_ids(5, 1)[0])


def bench_new_record(harness: Harness, database: Database, service: Service) -> None:
    # Deleting the stored lists makes the rebuild write all of them, as it does once the views have changed.
    database.psql("DELETE FROM blocks WHERE kind IN ('similar', 'terms')")
    rebuild, rebuild_bytes = measure_log_bytes(database, lambda: time_rebuild(harness, database, service))
    with (harness.create_workload().directory / "titles.csv").open() as file:
        rows = islice(csv.DictReader(file), 0, None, 1_000)

        def add_record() -> None:
            row, new_id = next(rows), f"new{time.time_ns()}"
            record = row | {
                "document_id": new_id,
                "title": f"Beyond {row['title']}",
                "subjects": row["subjects"].split(";"),
            }
            fetch(service.address, API + "documents", record)
            while not json.loads(fetch(service.address, f"{API}recommendations?document={new_id}"))["similar"]:
                time.sleep(0.02)

        runs = [
            measure_log_bytes(database, lambda: time_with_processes([service.pid, harness.postgres], add_record))
            for _ in range(5)
        ]
    sample, log_bytes = sorted(runs, key=lambda run: run[0].cpu)[len(runs) // 2]
    print_row(
        "A new record, until it has its similar titles",
        f"{sample}, {log_bytes / 1e6:.2f} MB of log",
        f"A full rebuild: {rebuild}, {rebuild_bytes / 1e6:.0f} MB of log",
        f"{format_upper_target(sample.seconds, 10, ' s')}, CPU {format_upper_target(sample.cpu / rebuild.cpu, 0.05)}, "
        f"log {format_upper_target(log_bytes / rebuild_bytes, 0.05)}",
    )


def bench_changes(service: Service, replica: Service, seed_id: str) -> None:
    def fetch_recommendations() -> bytes:
        return fetch(replica.address, f"{API}recommendations?document={seed_id}")

    def wait_until_served(route: str, change: dict[str, object], method: str = "POST") -> None:
        before = fetch_recommendations()
        fetch(service.address, API + route, change, method=method)
        while fetch_recommendations() == before:
            time.sleep(0.002)

    first, second, third, fourth, _ = (
        entry["document_id"] for entry in json.loads(fetch_recommendations())["recommendations"]
    )
    slowest = max(
        time_call(wait_until_served, "documents", {"document_id": first, "title": "Changed"}),
        time_call(wait_until_served, "documents", {"document_id": second, "withdrawn": True}),
        time_call(wait_until_served, "rules", {"document_id": seed_id, "block": third}),
        time_call(wait_until_served, "rules", {"document_id": seed_id, "pick": fourth}),
        time_call(wait_until_served, "settings", {"cover_template": "https://covers.example.org/{id}"}, "PATCH"),
    )
    print_row(
        "A title, withdrawal, block, pick or setting, until another replica serves it",
        "",
        "",
        format_upper_target(slowest, 2, " s"),
    )
