"""Shapes of data that nothing was tuned to, and ten times the university."""

import shutil
import time

from . import pages
from .harness import API, Harness, Service, Workload, fetch
from .measure import (
    Sample,
    format_duration,
    format_upper_target,
    print_columns,
    print_header,
    print_row,
    read_memory_mib,
    time_call,
    time_with_processes,
)

SHAPES = ("hub", "full", "long-ids", "one-author", "one-title", "editions", "unspaced")


def wait_for_first_recompute(service: Service) -> None:
    while b"alsoviewed_lists{" not in fetch(service.address, "/metrics"):
        time.sleep(0.1)


def measure_lifecycle(harness: Harness, workload: Workload) -> tuple[dict[str, Sample], dict[str, float]]:
    """The large jobs with their peak memory, and then the pages."""
    database, directory, bestseller = harness.create_database(), workload.directory, workload.facts["bestseller"]
    jobs = {
        "`compute`": database.run("compute", directory / "sessions.csv", keep_output=False),
        "`import sessions`": database.run("import", "sessions", directory / "dated.csv", "--no-pass"),
        "`import documents`": database.run("import", "documents", directory / "titles.csv", "--no-pass"),
    }
    database.psql("VACUUM ANALYZE", "CHECKPOINT")
    with database.serve() as service:
        # The worker has already begun this pass, so it is waited for and not asked for.
        jobs["A pass with similar titles"] = time_with_processes(
            [service.pid, harness.postgres], lambda: wait_for_first_recompute(service)
        )
        fetch(service.address, API + "events", {"session_id": "new", "document_id": bestseller})
        jobs["A pass after new views"] = time_with_processes([service.pid, harness.postgres], service.recompute)
        return jobs, pages.time_all(database, service, bestseller)


def shapes(harness: Harness) -> None:
    times = {}
    for shape in SHAPES:
        jobs, requests = measure_lifecycle(harness, harness.create_workload(1, shape))
        times[shape] = {name: sample.seconds for name, sample in jobs.items()} | requests
        shutil.rmtree(harness.create_workload(1, shape).directory)
    print_columns("Step", times)

    database, file, settings = (
        harness.create_database(),
        harness.create_workload(0.01).directory / "sessions.csv",
        harness.directory / "hundred.toml",
    )
    names = ["main", *(f"c{number}" for number in range(99))]
    settings.write_text("".join(f"[catalogs.{name}]\n" for name in names))
    imported = time_call(
        lambda: [database.run("--config", settings, "import", "sessions", file, "--catalog", name) for name in names]
    )
    with database.serve("--config", settings) as service:
        passed = time_call(lambda: [fetch(service.address, f"/v1/catalogs/{name}/recompute", {}) for name in names])
        idle = time_with_processes([service.pid, harness.postgres], lambda: time.sleep(5))
        print(
            f"\nA hundred catalogues, each a hundredth of the university: imported in {format_duration(imported)}, all passed in {format_duration(passed)}, "
            f"served in {read_memory_mib(service.pid):.0f} MiB, and idle at {idle.cpu / idle.seconds:.1%} of a core."
        )


def union(harness: Harness) -> None:
    (small, small_pages), (large, large_pages) = (
        measure_lifecycle(harness, harness.create_workload()),
        measure_lifecycle(harness, harness.create_workload(10)),
    )
    print(harness.create_workload(10).facts, "\n")
    print_header("Job", "University", "Union catalogue", "Time", "Memory")
    for name, ten in large.items():
        sizes = (
            f"{format_upper_target(ten.mib / small[name].mib, 11)}, {format_upper_target(ten.mib / 1024, 12, ' GiB')}"
        )
        print_row(name, small[name], ten, format_upper_target(ten.seconds / small[name].seconds, 12), sizes)
    print()
    print_columns("Request", {"University": small_pages, "Union catalogue": large_pages})
