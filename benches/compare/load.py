"""Latency under a mixed load, and memory over many passes."""

import threading
from pathlib import Path

from .harness import API, KEY, TOOLS, Harness, fetch
from .measure import format_upper_target, print_header, print_row, read_memory_mib, time_command

RATE = 5_000
SECONDS = 30
PASSES = 50


def run(harness: Harness) -> None:
    database = harness.create_university_database()
    ids = database.sample_listed_ids(1)
    print_header("Measure", "Result")
    with database.serve() as service:
        file: Path = harness.directory / "ids.txt"
        file.write_text("\n".join(ids))
        passes, done = [], threading.Event()

        def repeat_recomputations() -> None:
            while not done.is_set():
                passes.append(service.recompute())

        worker = threading.Thread(target=repeat_recomputations)
        worker.start()
        try:
            report = time_command([TOOLS, "paced", service.address, KEY, file, str(RATE), str(SECONDS)]).json()
        finally:
            done.set()
            worker.join()
        for name, found in report.items():
            p99 = format_upper_target(found["p99_ms"], 10, " ms") if name == "reads" else f"{found['p99_ms']:.1f} ms"
            latency = f"median {found['p50_ms']:.1f} ms, p99 {p99}, worst {found['max_ms']:.0f} ms"
            print_row(
                f"{RATE:,} {name} a second, during {len(passes)} passes in a row",
                f"{found['errors']} errors in {found['sent']:,}; {latency}",
            )

        with database.serve("--no-worker") as replica:
            resident = []
            for number in range(PASSES):
                # New views all over the catalogue, so that many blocks change.
                events = [
                    {"session_id": f"m{number}-{i // 5}", "document_id": document} for i, document in enumerate(ids)
                ]
                fetch(replica.address, API + "events", events[number % 5 :])
                replica.recompute()
                resident.append((read_memory_mib(replica.pid, "VmRSS"), read_memory_mib(service.pid, "VmRSS")))
            print_row(
                "A replica's peak memory, with a million records",
                format_upper_target(read_memory_mib(replica.pid), 600, " MiB"),
            )
            for name, series in zip(
                ("The replica's", "The worker's process's"), zip(*resident, strict=True), strict=True
            ):
                print_row(
                    f"{name} memory after passes 1, 10, 25 and {PASSES}",
                    ", ".join(f"{series[i]:.0f}" for i in (0, 9, 24, -1)) + " MiB",
                )
