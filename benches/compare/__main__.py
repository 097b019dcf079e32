import signal
import sys
from contextlib import ExitStack

from . import interfaces, load, records, scale, soak, table, uploads
from .harness import Harness

SECTIONS = {
    "table": table.run,
    "records": records.run,
    "load": load.run,
    "interfaces": interfaces.run,
    "uploads": uploads.run,
    "shapes": scale.shapes,
    "union": scale.union,
    "soak": soak.run,
}

chosen = sys.argv[1:] or [name for name in SECTIONS if name != "soak"]
if not set(chosen) <= set(SECTIONS):
    sys.exit(f"usage: benches/run [{'] ['.join(SECTIONS)}]")
signal.signal(signal.SIGTERM, signal.default_int_handler)
with ExitStack() as stack:
    harness = Harness(stack)
    for name in chosen:
        print(f"\n## {name}\n", flush=True)
        SECTIONS[name](harness)
