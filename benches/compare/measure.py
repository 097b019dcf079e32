"""Timing commands and servers, and printing what was found."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROUNDS = 3
LOAD_SECONDS = 5
Command = Sequence[str | Path]


@dataclass
class Sample:
    """One run. For a load, `seconds` and `cpu` are per request or per event."""

    seconds: float
    cpu: float
    mib: float
    output: str = ""

    def json(self) -> Any:
        return json.loads(self.output)

    def __str__(self) -> str:
        if self.seconds < 1e-3:
            return f"{1e-3 / self.seconds:,.0f}k/s, {self.cpu * 1e6:.1f} µs CPU, {self.mib:,.0f} MiB"
        return f"{self.seconds:.2f} s, {self.cpu:.1f} s CPU, {self.mib:,.0f} MiB"


def time_command(command: Command, env: dict[str, str] | None = None, keep_output: bool = True) -> Sample:
    """Wall time, CPU time and peak resident memory of a command that must succeed."""
    # A direct child would inherit this process's size as its own peak.
    watch: Command = ["/usr/bin/time", "--format=%U %S %M", *command]
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        done = subprocess.run(watch, env=env, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
        seconds = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        output.seek(0)
        user, system, kib = map(float, done.stderr.splitlines()[-1].split())
        return Sample(seconds, user + system, kib / 1024, output.read() if keep_output else "")


def time_call(task: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    task(*arguments)
    return time.perf_counter() - started


def format_duration(seconds: float) -> str:
    return f"{seconds * 1e3:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def print_columns(first: str, times: dict[str, dict[str, float]]) -> None:
    """A table with a column of durations for each key of `times`."""
    print_header(first, *times)
    for step in next(iter(times.values())):
        print_row(step, *(format_duration(column[step]) if step in column else "" for column in times.values()))


def run_alternately(*candidates: Callable[[], Sample]) -> list[Sample]:
    """Runs the contestants in turn, several times, and returns the median run of each."""
    rounds = [[candidate() for candidate in candidates] for _ in range(ROUNDS)]
    return [sorted(runs, key=lambda run: run.seconds)[ROUNDS // 2] for runs in zip(*rounds, strict=True)]


def list_process_tree(pids: Iterable[int]) -> list[psutil.Process]:
    return [member for pid in pids for member in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True))]


def read_cpu_seconds(pids: Iterable[int]) -> float:
    """Of these processes and their descendants, living or reaped."""
    total = 0.0
    for member in list_process_tree(pids):
        try:
            total += sum(member.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return total


def read_memory_mib(pid: int, field: str = "VmHWM") -> float:
    """A process's peak resident memory in MiB, or with VmRSS its current."""
    return extract_number(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()) / 1024


def extract_number(pattern: str, text: str) -> float:
    found = re.search(pattern, text)
    if not found:
        raise RuntimeError(f"no `{pattern}` in:\n{text}")
    return float(found[1].replace(",", ""))


def time_with_processes(pids: Sequence[int], task: Callable[[], object]) -> Sample:
    """Times `work`, with the CPU that `pids` use meanwhile, and the peak memory of the first with the pass that it runs."""
    cpu, started, passes = read_cpu_seconds(pids), time.perf_counter(), [0.0]
    children = Path(f"/proc/{pids[0]}/task")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(task)
        while wait([result], 0.1).not_done:
            with suppress(OSError, RuntimeError):
                for child in (pid for file in children.glob("*/children") for pid in file.read_text().split()):
                    if "run-pass" in Path(f"/proc/{child}/cmdline").read_text():
                        passes.append(read_memory_mib(int(child)))
    seconds = time.perf_counter() - started
    return Sample(seconds, read_cpu_seconds(pids) - cpu, read_memory_mib(pids[0]) + max(passes), str(result.result()))


def measure_load(pids: Sequence[int], command: Command, done: str, units_each: int = 1) -> Sample:
    """Runs a load generator, in whose output the pattern `done` finds the number of requests."""
    run = time_with_processes(pids, lambda: time_command(command).output)
    if re.search(r"Non-2xx|Socket errors|failed transactions: [1-9]", run.output):
        raise RuntimeError(f"errors under load:\n{run.output}")
    units = extract_number(done, run.output) * units_each
    return Sample(LOAD_SECONDS / units, run.cpu / units, run.mib, run.output)


def run_wrk(pids: Sequence[int], address: str, script: str, units_each: int = 1, connections: int = 64) -> Sample:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script)
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{LOAD_SECONDS}s", "--timeout=10s", "-s", file.name]
        return measure_load(pids, [*command, f"http://{address}"], r"(\d+) requests in", units_each)


def build_cycling_script(paths: Iterable[str]) -> str:
    """A wrk script that asks for these paths in turn."""
    listed = "\n".join(paths)
    return f"""
        local all, i = {{}}, 0
        init = function() for path in ([[{listed}]]):gmatch("%S+") do all[#all + 1] = wrk.format("GET", path) end end
        request = function() i = i % #all + 1 return all[i] end"""


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_lower_target(ratio: float, target: float, unit: str = "×") -> str:
    return f"{ratio:.2f}{unit} (at least {target:g}: {'met' if ratio >= target else 'MISSED'})"


def format_upper_target(value: float, target: float, unit: str = "×") -> str:
    return f"{value:,.2f}{unit} (at most {target:,g}: {'met' if value <= target else 'MISSED'})"
