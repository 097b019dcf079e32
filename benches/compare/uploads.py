"""Loans and workbooks, by the command and through the dashboard."""

import http.client
import re
import time
import zipfile
from itertools import chain, islice
from pathlib import Path
from urllib.parse import urlencode

from .harness import KEY, TOOLS, Harness, Service, fetch
from .measure import format_duration, print_header, print_row, read_memory_mib, time_call, time_command

SHEET_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONSHIP_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_workbook(source: Path, target: Path, row_count: int) -> None:
    """Writes the header and the first `row_count` rows of the CSV file `source`."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as workbook, source.open() as lines:
        sheets = '<sheets><sheet name="Loans" sheetId="1" r:id="s"/></sheets>'
        workbook.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns="{SHEET_NAMESPACE}" xmlns:r="{RELATIONSHIP_NAMESPACE}">{sheets}</workbook>',
        )
        for part, kind, path in (
            ("_rels/.rels", "officeDocument", "xl/workbook.xml"),
            ("xl/_rels/workbook.xml.rels", "worksheet", "worksheets/sheet1.xml"),
        ):
            relationship = f'<Relationship Id="s" Type="{RELATIONSHIP_NAMESPACE}/{kind}" Target="{path}"/>'
            workbook.writestr(part, f"<Relationships>{relationship}</Relationships>")
        rows = (
            "".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in line.strip().split(","))
            for line in islice(lines, row_count + 1)
        )
        data = "".join(f"<row>{row}</row>" for row in rows)
        workbook.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")


def time_upload(service: Service, file: Path, kind: str, options: dict[str, str]) -> str:
    [token] = set(re.findall(r'name="token" value="(\w+)"', fetch(service.address, "/admin/imports").decode()))
    fields = [f'name="{name}"\r\n\r\n{value}\r\n' for name, value in ({"token": token} | options).items()]
    head = "".join(
        f"--boundary\r\nContent-Disposition: form-data; {field}"
        for field in [*fields, f'name="files"; filename="{file.name}"\r\n\r\n']
    )

    def post(path: str, content_type: str, body: object) -> str:
        connection = http.client.HTTPConnection(service.address)
        connection.request("POST", path, body, {"Authorization": f"Bearer {KEY}", "Content-Type": content_type})  # type: ignore[arg-type]
        return connection.getresponse().headers["location"].removeprefix("..")

    def wait_for_text(text: bytes) -> None:
        while text not in (page := fetch(service.address, path)):
            assert b"cannot be imported" not in page, page
            time.sleep(0.1)

    started = time.perf_counter()
    with file.open("rb") as content:
        body = chain([head.encode()], iter(lambda: content.read(1 << 20), b""), [b"\r\n--boundary--\r\n"])
        path = post(f"/admin/imports-upload?kind={kind}", "multipart/form-data; boundary=boundary", body)
    sent, previewed = time.perf_counter() - started, time_call(wait_for_text, b"It would store")
    form = options | {"token": token, "id": path.rpartition("=")[2], "confirm": "true"}
    post("/admin/imports", "application/x-www-form-urlencoded", urlencode(form))
    imported = time_call(wait_for_text, b">Imported<")
    times = f"sent in {format_duration(sent)}, previewed in {format_duration(previewed)}"
    return f"{times}, imported in {format_duration(imported)}; the server has {read_memory_mib(service.pid):.0f} MiB"


def run(harness: Harness) -> None:
    print_header("Job", "Result")
    loans, workbook = harness.create_workload().directory / "dated.csv", harness.directory / "loans.xlsx"
    write_workbook(loans, workbook, 1_000_000)
    for name, file in (("ten million rows", loans), ("a workbook of a million rows", workbook)):
        print_row(f"`import loans`, {name}", harness.create_database().run("import", "loans", file, "--no-pass"))
    log = harness.directory / "access.log"
    time_command([TOOLS, "log", log, "9"])
    with harness.create_database().serve("--no-worker") as service:
        result = time_upload(service, log, "log", {"preset": "koha"})
        print_row(f"An upload of a log of {log.stat().st_size / 2**20:,.0f} MiB", result)
    log.unlink()
