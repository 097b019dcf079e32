"""Ten minutes of ingest on two replicas that keep being killed. No acknowledged event may be missing."""

import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from http.client import HTTPException

from .harness import API, BINARY, Harness, fetch, find_free_address

SECONDS = 600
SENDERS = 6


def run(harness: Harness) -> None:
    database, addresses = harness.create_database(), [find_free_address(), find_free_address()]
    database.run("import", "sessions", harness.create_workload(0.1).directory / "sessions.csv")
    acknowledged: list[str] = []
    counts: Counter[str] = Counter()
    numbers, done, chance = itertools.count(), threading.Event(), random.Random(7)

    def start(address: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen([BINARY, "serve", "--listen", address], env=database.env, stderr=subprocess.DEVNULL)

    def send() -> None:
        while not done.wait(0.02):
            number = next(numbers)
            ids = [f"soak{number}-{i}" for i in range(5)]
            try:
                fetch(
                    addresses[number % 2], API + "events", [{"session_id": number, "document_id": d} for d in ids], 10
                )
                acknowledged.extend(ids)
            except (OSError, HTTPException):
                counts["requests refused or cut off"] += 1

    def request_recomputations() -> None:
        while not done.wait(0.5):
            try:
                fetch(addresses[next(numbers) % 2], API + "recompute", {}, 20)
                counts["passes"] += 1
            except (OSError, HTTPException):
                continue

    replicas = [start(address) for address in addresses]
    threads = [threading.Thread(target=task) for task in [send] * SENDERS + [request_recomputations]]
    try:
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline:
            time.sleep(chance.uniform(2, 8))
            if chance.random() < 0.1:
                os.kill(harness.postgres, signal.SIGQUIT)
                counts["database crashes"] += 1
                time.sleep(3)
                continue
            victim = chance.randrange(2)
            replicas[victim].kill()
            replicas[victim].wait()
            replicas[victim] = start(addresses[victim])
            counts["replicas killed"] += 1
    finally:
        done.set()
        for thread in threads:
            thread.join()
        for replica in replicas:
            replica.terminate()
            replica.wait()

    stored = {line.split(",")[1] for line in database.run("export", "sessions").output.splitlines()}
    found = sum(document in stored for document in acknowledged)
    print(f"{len(acknowledged):,} events acknowledged, {found:,} found. {dict(counts)}")
    if found < len(acknowledged):
        sys.exit("acknowledged events were lost")
