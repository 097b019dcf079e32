"""The remaining user-facing operations, through the interface that they call.

Set SESSIONS_DIR to a directory of NAME.csv.gz files, with any NAME.documents.csv.gz, to time real data too.
"""

import csv
import gzip
import os
import time
from collections import Counter
from pathlib import Path

from . import pages
from .harness import API, ORIGIN, TOOLS, Database, Harness
from .measure import (
    extract_number,
    format_lower_target,
    print_columns,
    print_header,
    print_row,
    run_wrk,
    time_call,
    time_command,
)


def time_interfaces(database: Database, sessions: Path, titles: Path, bestseller: str) -> dict[str, float]:
    """Each step is timed once, the first time that it runs."""
    times = {"`import sessions`, with its pass": database.run("import", "sessions", sessions).seconds}
    if titles.exists():
        times["`import documents`, with its pass"] = database.run("import", "documents", titles).seconds
    started = time.perf_counter()
    with database.serve() as service:
        times["Start until ready"] = time.perf_counter() - started
        times["`POST /recompute`"] = time_call(service.recompute)
        times |= pages.time_all(database, service, bestseller)
    commands = {
        "`explain`, the bestseller": ["explain", bestseller],
        "`evaluate`": ["evaluate"],
        "`export sessions`": ["export", "sessions"],
        "`export lists`": ["export", "lists"],
        "`export documents`": ["export", "documents"],
        "`export rules`": ["export", "rules"],
        "`export usage`, ten years": ["export", "usage", "--from", f"{time.gmtime().tm_year - 10}-01-01"],
        "`purge --document`, with its pass": ["purge", "--document", bestseller],
        "`purge` of every day, with its pass": ["purge", "--from", "1970-01-01"],
    }
    for name, arguments in commands.items():
        times[name] = database.run(*arguments, keep_output=False).seconds
    return times


def run(harness: Harness) -> None:
    workload = harness.create_workload()
    directory = workload.directory
    tours = {
        "University": time_interfaces(
            harness.create_database(), directory / "dated.csv", directory / "titles.csv", workload.facts["bestseller"]
        )
    }
    real = sorted(Path(os.environ["SESSIONS_DIR"]).glob("*.csv.gz")) if "SESSIONS_DIR" in os.environ else []
    for file in (file for file in real if ".documents." not in file.name):
        with gzip.open(file, "rt") as text:
            [(bestseller, _)] = Counter(view["document_id"] for view in csv.DictReader(text)).most_common(1)
        name = file.name.removesuffix(".csv.gz")
        tours[name] = time_interfaces(
            harness.create_database(), file, file.with_name(f"{name}.documents.csv.gz"), bestseller
        )
    print_columns("Step", tours)

    print()
    print_header("Job", "Result")
    log = harness.directory / "access.log"
    for name, others in (("one line in ten a view", 9), ("every line a view", 0)):
        time_command([TOOLS, "log", log, str(others)])
        os.sync()
        sample = harness.create_database().run("import", "log", log, "--no-pass", "--preset", "koha")
        rate = extract_number(r"Read ([\d,]+) lines", sample.output) / sample.seconds / 1e6
        print_row(
            f"`import log`, {log.stat().st_size / 2**20:,.0f} MiB, {name}",
            f"{format_lower_target(rate, 1, 'M lines/s')}; {sample}",
        )
        log.unlink()
    with harness.create_university_database().serve() as service:
        script = f"""
            local n = 0
            request = function()
                n = n + 1
                local visitor = math.floor(n / 5)
                return wrk.format("POST", "{API}views", {{
                    Origin = "{ORIGIN}", ["User-Agent"] = "Mozilla/5.0 Gecko/20100101 Firefox/128.0",
                    ["X-Forwarded-For"] = "10." .. math.floor(visitor / 65536) .. "." .. math.floor(visitor / 256) % 256 .. "." .. visitor % 256
                }}, string.format('{{"document_id":"b%08d"}}', n * 7919 % 1000000 * 7))
            end"""
        print_row("`POST /views`, 64 connections", run_wrk([service.pid, harness.postgres], service.address, script))
