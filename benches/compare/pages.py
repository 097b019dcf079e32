"""What readers and staff ask of a running service, each timed the first time that it is asked."""

import json
from datetime import UTC, datetime
from itertools import pairwise
from urllib.parse import quote

from .harness import API, Database, Service, fetch
from .measure import time_call

RULES = 10_000


def add_totals(database: Database) -> None:
    """Every kind of total, for each day that has views."""
    database.psql(
        """INSERT INTO daily_totals (catalog, day, name, amount)
           SELECT catalog, day, what || kind, 100 FROM daily_totals,
           unnest('{impressions,clicks,votes_up,votes_down}'::text[]) what,
           unnest('{"",_pick,_tested,_similar,_popular,_rising}'::text[]) kind WHERE name = 'views'
           ON CONFLICT DO NOTHING"""
    )


def add_audit_entries(database: Database) -> None:
    database.psql(
        """INSERT INTO audit (catalog, at, actor, action, summary, search_text)
           SELECT catalogs.id, now(), 'desk', 'rule', summary, summary FROM catalogs,
           (SELECT 'blocked ' || md5(n::text) || ' with ' || md5((-n)::text) FROM generate_series(1, 100000) n) entry (summary)"""
    )


def time_all(database: Database, service: Service, bestseller: str) -> dict[str, float]:
    add_totals(database)
    add_audit_entries(database)
    ids = database.psql(f"SELECT id FROM documents ORDER BY md5(id) LIMIT {RULES + 1}").output.splitlines()
    rules = [{"document_id": a, ("block", "pick")[n % 2]: b} for n, (a, b) in enumerate(pairwise(ids))]
    typical, best = quote(ids[0]), quote(bestseller)
    title = json.loads(fetch(service.address, f"{API}explanation?document={quote(ids[-1])}"))["title"] or "none"
    decade = f"from={datetime.now(UTC).year - 10}-01-01"
    requests: dict[str, tuple[str, object]] = {
        "Storing 10,000 rules": (API + "rules", rules),
        "One block, beside those": (API + "rules", [{"document_id": ids[0], "block": ids[2]}]),
        "One suppression": (API + "documents", [{"document_id": ids[1], "suppressed": True}]),
        "A read of 100 documents": (
            API + "recommendations?limit=50" + "".join(f"&document={quote(one)}" for one in ids[:100]),
            None,
        ),
        "A read with a filter that nothing passes": (f"{API}recommendations?document={best}&format=none", None),
        "`/popular`": (API + "popular", None),
        "`/rising`, for a year": (API + "rising?days=365", None),
        "`/popular`, for ten years, with a filter that nothing passes": (API + "popular?days=3650&format=none", None),
        "`/series`": (f"{API}series?document={typical}", None),
        "`/shelf`, with a filter that nothing passes": (f"{API}shelf?document={typical}&format=none", None),
        "`/new`, for ten years": (API + "new?days=3650", None),
        "Page: overview": ("/admin", None),
        "Page: a typical record": (f"/admin/document?id={typical}", None),
        "Page: the bestseller": (f"/admin/document?id={best}", None),
        "Page: a search for a title": (f"/admin/document?q={quote(title)}", None),
        "Page: a search for one letter": ("/admin/document?q=c", None),
        "Page: rules": ("/admin/rules", None),
        "Page: popular and rising": ("/admin/trends?days=90", None),
        "Page: a report of ten years by day": (f"/admin/report?{decade}", None),
        "Page: set-up": ("/admin/setup", None),
        "Page: the box, with a preview": ("/admin/box", None),
        "Page: suppressed records": ("/admin/suppressed", None),
        "Page: a search of 100,000 audit entries that finds none": ("/admin/audit?q=desk+absent", None),
    }
    return {name: time_call(fetch, service.address, path, body) for name, (path, body) in requests.items()}
