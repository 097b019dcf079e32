"""Count the visits in an access log from the documented rules alone, as a check on `import log`.

Usage: count_log.py FILE.gz PATTERN
"""

import gzip
import json
import re
import sys
from collections import defaultdict
from datetime import datetime
from urllib.parse import unquote

LINE = re.compile(r'(\S+) \S+ (\S+) \[(.+?)\] "(\S+) (\S+)[^"]*" (\d+) \S+(?: "(?:[^"\\]|\\.)*" "(.*)")?$')
ROBOT = re.compile(r"http|bot|crawl|spider|@|feed|fetch|monitor|preview|checker|slurp|archiver", re.IGNORECASE)
ENGINE = re.compile(r"gecko|webkit|msie|trident|opera|konqueror|links|lynx", re.IGNORECASE)
IDLE, MAX_AGE = 30 * 60, 4 * 60 * 60

Visit = tuple[float, str, list[str]]


def is_valid_id(document: str) -> bool:
    """An id must decode as UTF-8, and must not be a page address with a query."""
    return "\ufffd" not in document and not re.match(r"(|/[^?]*|[^?]*(\.|://)[^?]*)\?.*=", document)


def split_visits(lines: list[str], pattern: str) -> list[Visit]:
    """Each visit's start, address and viewed ids, oldest first."""
    views = defaultdict(list)
    for fields in filter(None, map(LINE.match, lines)):
        address, user, time, method, target, status, agent = fields.groups()
        record = re.search(pattern, target)
        person = agent is None or (ENGINE.search(agent) and not ROBOT.search(agent))
        if record and is_valid_id(unquote(record["id"])) and person and method == "GET" and status in ("200", "304"):
            second = datetime.strptime(time, "%d/%b/%Y:%H:%M:%S %z").timestamp()
            views[address, user, agent].append((second, unquote(record["id"])))

    found: list[Visit] = []
    for (address, _, _), timed_views in views.items():
        last = float("-inf")
        for second, document in sorted(timed_views):
            if second - last > IDLE or (second - found[-1][0] > MAX_AGE and document not in found[-1][2]):
                found.append((second, address, []))
            found[-1][2].append(document)
            last = second
    return sorted(found)


def main(path: str, pattern: str) -> None:
    with gzip.open(path, "rt", errors="replace") as file:
        lines = file.read().splitlines()
    counted = [viewed for _, _, viewed in split_visits(lines, pattern) if len(set(viewed)) <= 100]
    baskets, used = [" ".join(sorted(set(viewed))) for viewed in counted], sum(map(len, counted))
    json.dump({"lines": len(lines), "used": used, "baskets": sorted(baskets)}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
