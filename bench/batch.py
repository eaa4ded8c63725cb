"""One batch through the server, with a client that reads every event. Each item reads a file and gives a result."""

import csv
import json

from . import web
from .braid import Braid, until
from .measure import Figures, scratch, timed
from .wide import call, require, set_replies

SIZES = (1_000, 10_000)
PARALLEL = 32
RESULT = {"product": "laptop", "refund": 19.5}
SCHEMA = {
    "properties": {"product": {"type": "string"}, "refund": {"type": "number"}},
    "required": ["product", "refund"],
}


def run(braid: Braid) -> Figures:
    session = braid.new_session()
    # The batch is the session's first call.
    events = until(web.pieces(web.request(f"{session}/events")), b'"type":"tool_call_result","tool_call_id":"c1",')
    batch = {
        "description": "Extract refunds",
        "prompt": "Read {item}, and give its product and refund.",
        "glob": "tickets/*.txt",
        "result_schema": SCHEMA,
        "output_file": "refunds.csv",
        "unattended": True,
    }
    web.call(f"{session}/batches", batch)
    return {"Sent to the client, MB": sum(map(len, events)) / 1e6}


def measure(model: str, count: int) -> Figures:
    braid = scratch(Braid, model)
    tickets = [f"tickets/t{number}.txt" for number in range(count)]
    (braid.workspace / "tickets").mkdir()
    for ticket in tickets:
        (braid.workspace / ticket).write_text("My laptop arrived late. Please refund 19.50.\n")
    set_replies(braid, {"calls": [call("read_file", file_path=tickets[0])]}, {"text": json.dumps(RESULT)})
    with braid.serve(PARALLEL) as process:
        figures = timed(process, lambda: run(braid))
    with (braid.workspace / "refunds.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    require(rows == [[ticket, "laptop", "19.5", ""] for ticket in tickets], "write each row once, in order")
    return figures | {"Stored, MB": braid.stored() / 1e6}


def columns(model: str) -> dict[str, Figures]:
    return {f"{count:,} items": measure(model, count) for count in SIZES}
