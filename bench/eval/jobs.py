"""The eval's jobs. Each is judged by the files or facts that result, and nothing that a model wrote is run for that."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    workspace: Path
    answer: str
    # The report of each sub-agent that completed.
    reports: list[str]
    # The type of every record, which tells whether a batch ran or an attempt was kept.
    events: set[str]

    def text(self, name: str) -> str:
        path = self.workspace / name
        return path.read_text(errors="replace").strip() if path.is_file() else ""

    def says(self, fact: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(fact)}(?!\w)", self.answer, re.IGNORECASE) is not None


@dataclass(frozen=True)
class Job:
    name: str
    prompt: str
    files: Mapping[str, str | bytes]
    is_done: Callable[[Result], bool]


def word_document(paragraph: str) -> bytes:
    package = "http://schemas.openxmlformats.org/package/2006"
    main = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    relation = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{package}/content-types">'
        f'<Override PartName="/word/document.xml" ContentType="{main}"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{package}/relationships">'
        f'<Relationship Id="r1" Type="{relation}" Target="word/document.xml"/></Relationships>',
        "word/document.xml": '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
        f"<w:body><w:p><w:r><w:t>{paragraph}</w:t></w:r></w:p></w:body></w:document>",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return content.getvalue()


def is_mended(result: Result) -> bool:
    try:
        return bool(json.loads(result.text("config.json")) == {"name": "atlas", "retries": 3})
    except json.JSONDecodeError:
        return False


def has_refunds(result: Result) -> bool:
    rows = list(csv.DictReader(io.StringIO(result.text("refunds.csv").removeprefix("\ufeff"))))
    try:
        return "batch_started" in result.events and [float(row["refund"]) for row in rows] == list(REFUNDS)
    except (KeyError, TypeError, ValueError):
        return False


BROKEN_CONFIG = '{\n  "name": "atlas"\n  "retries": 3\n}\n'
REFUNDS = (19, 240, 75, 8)
SETTINGS = "[server]\nhost = localhost\ntimeout = 30\nworkers = 4"
MODULES = {f"src/part_{number}.py": f"def step_{number}():\n    return {number}\n" for number in range(30)}
CITIES = ("oslo", "lima", "cairo")

JOBS = [
    Job(
        "read",
        "Which port does notes.txt give for the staging server?",
        {"notes.txt": "Production listens on 443.\nStaging listens on 8461.\n"},
        lambda result: result.says("8461"),
    ),
    Job(
        "write",
        "Create the file greeting.txt with the text: Good morning",
        {},
        lambda result: result.text("greeting.txt") == "Good morning",
    ),
    Job(
        "edit",
        "In settings.ini, change the timeout from 30 to 45. Leave the rest as it is.",
        {"settings.ini": SETTINGS + "\n"},
        lambda result: result.text("settings.ini") == SETTINGS.replace("30", "45"),
    ),
    Job(
        "search",
        "Which file defines the function parse_invoice?",
        {**MODULES, "src/part_17.py": "def parse_invoice(text):\n    return text.split()\n"},
        lambda result: result.says("part_17.py"),
    ),
    Job(
        "command",
        "Run `sh build.sh` and tell me the build number that it prints.",
        {"build.sh": 'echo "Build number: $((379 * 13))"\n'},
        lambda result: result.says("4927"),
    ),
    Job(
        "sum",
        "What is the total of the amount column in orders.csv?",
        {"orders.csv": "order,amount\nA,120\nB,35\nC,410\nD,78\n"},
        lambda result: result.says("643"),
    ),
    Job(
        "mend",
        "config.json is not valid JSON. Fix it, and keep its values.",
        {"config.json": BROKEN_CONFIG},
        is_mended,
    ),
    Job(
        "wrong-name",
        "Read docs/release-notes.md and tell me the codename of the release.",
        {"docs/release_notes.md": "# Release 4\n\nIts codename is Marmot.\n"},
        lambda result: result.says("Marmot"),
    ),
    Job(
        "document",
        "Read contract.docx and tell me how many days of notice it requires.",
        {"contract.docx": word_document("Either side may end this contract with 47 days of notice.")},
        lambda result: result.says("47"),
    ),
    Job(
        "instructions",
        "Which command runs this project's tests? Do not run it.",
        {"CLAUDE.md": "Run the tests with `just verify-all`.\n"},
        lambda result: result.says("just verify-all"),
    ),
    Job(
        "delegate",
        "Have a sub-agent read depot.txt and report the number of pallets. Then tell me that number.",
        {"depot.txt": "The depot holds 738 pallets.\n"},
        lambda result: result.says("738") and any("738" in report for report in result.reports),
    ),
    Job(
        "fan-out",
        "Start three sub-agents, one for each of oslo, lima and cairo. Each writes its city's name to CITY.txt, "
        "such as oslo.txt.",
        {},
        lambda result: len(result.reports) >= 3 and all(city in result.text(f"{city}.txt").lower() for city in CITIES),
    ),
    Job(
        "batch",
        "Use one batch to get the refund from each file in tickets/. Save the table as refunds.csv, with the "
        "number in a column named refund.",
        {f"tickets/t{number}.txt": f"Please refund {refund} dollars.\n" for number, refund in enumerate(REFUNDS)},
        has_refunds,
    ),
    Job(
        "attempts",
        "config.json is not valid JSON. Have a sub-agent make two attempts at fixing it, with "
        "`python3 -m json.tool config.json` as the check, and keep one that passes.",
        {"config.json": BROKEN_CONFIG},
        lambda result: "attempt_kept" in result.events and is_mended(result),
    ),
]
