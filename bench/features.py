"""Times reviewing, rewinding, attempts, batches, documents and search, at a usual size and at ten times it."""

import csv
import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from . import web
from .braid import Braid, start, subscribe, until
from .measure import Figures, control
from .repository import COMMIT, shell
from .wide import BRIEF, DONE, Case, Clock, Step, at_both_sizes, call, command_line, records, require, set_replies

OFFICE = "http://schemas.openxmlformats.org"
RELATIONSHIPS = f"{OFFICE}/officeDocument/2006/relationships"


def step(name: str, /, **arguments: object) -> Step:
    return {"calls": [call(name, **arguments)]}


def turn(session: str, after: int = 0) -> list[Any]:
    """Sends a message, and gives the records up to its answer."""
    events = subscribe(session, after=after)
    start(session)
    found = records(events)
    require(found[-1]["outcome"] == "completed", "answer")
    return found


def results(found: list[Any]) -> str:
    return json.dumps([record for record in found if record["type"] == "tool_call_result"])


def refusal(url: str, body: object) -> str:
    try:
        web.call(url, body)
    except HTTPError as error:
        return error.read().decode()
    return ""


def run_group(session: str, route: str, body: object) -> str:
    """Starts a batch or attempts, waits for their end, and gives the group's id."""
    group: str = web.call(f"{session}/{route}", body)["sub_agent_task_id"]
    end = f'"type":"tool_call_result","tool_call_id":"{group}",'.encode()
    list(until(web.pieces(web.request(f"{session}/events")), end))
    return group


def source(lines: int) -> str:
    return "".join(f"let value_{line} = old({line});\n" for line in range(lines))


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def create_repository(braid: Braid, count: int) -> None:
    write_files(braid.workspace, {f"src/part{n // 20}/file{n}.rs": f"// {n}\n{source(50)}" for n in range(count)})
    identity = "git config user.name Bench; git config user.email bench@example.com"
    shell(f"git init -qb main; {identity}; git add .; {COMMIT}", braid.workspace)


def revert_first_hunk(session: str, path: str) -> None:
    page = web.call(f"{session}/changes/diff?path={path}")
    hunk = next(row["hunk"] for row in page["rows"] if "hunk" in row)
    web.call(f"{session}/revert", {"path": path, "revision": page["revision"], "hunk": hunk})


def many_files(braid: Braid, times: int, clock: Clock) -> None:
    count = 300 * times
    create_repository(braid, count)
    set_replies(braid, step("bash", command="sed -i 's/old(7)/new(7)/' src/*/*.rs"), DONE)
    with braid.serve(1):
        with clock("A run whose command edits 300 files"):
            turn(session := braid.new_session())
        with clock("List their changes"):
            changes = web.call(f"{session}/changes")
        require(changes["added"] == count, "list every change")
        with clock("Read the diffs of 20 of them"):
            for file in changes["files"][:20]:
                require(web.call(f"{session}/changes/diff?path={file['path']}")["rows"], "give the diff")
        with clock("Download them as a zip"):
            archive = b"".join(web.pieces(web.request(f"{session}/changes/archive")))
        require(len(zipfile.ZipFile(io.BytesIO(archive)).namelist()) == count, "pack every file")
        with clock("Preview their commit"):
            files = web.call(f"{session}/commit/preview", {})["files"]
        commit, hook = {"message": "Renew", "files": files[::2]}, braid.workspace / ".git/hooks/pre-commit"
        hook.write_text("#!/bin/sh\necho Not yet; exit 1\n")
        hook.chmod(0o755)
        with clock("Commit half of them, which a hook refuses"):
            require("Not yet" in refusal(f"{session}/commit", commit), "run the hook")
        hook.unlink()
        with clock("Commit them without the hook"):
            web.call(f"{session}/commit", commit)
    require(len(shell("git status --short", braid.workspace).splitlines()) == count // 2, "commit those files")


def many_turns(braid: Braid, times: int, clock: Clock) -> None:
    count, file, text = 30 * times, braid.workspace / "main.rs", source(2000)
    file.write_text(text)
    edits = [
        step("edit_file", file_path=file.name, old_string=f"old({6 * n})", new_string="new()") for n in range(count)
    ]
    set_replies(braid, *(reply for edit in edits for reply in (edit, DONE)))
    with braid.serve(1):
        with clock("30 turns that each edit one file of 2,000 lines, and send the model all before them"):
            found = turn(session := braid.new_session())
            for _ in range(count - 1):
                found += turn(session, found[-1]["seq"])
        with clock("List that file's changes"):
            require(web.call(f"{session}/changes")["added"] == count, "list every change")
        with clock("Blame that file"):
            require(len(web.call(f"{session}/blame?path={file.name}")["runs"]) == 2 * count, "name every author")
        with clock("Read its diff, and revert a hunk"):
            revert_first_hunk(session, file.name)
        require(file.read_text().count("new()") == count - 1, "revert the hunk")
        first = next(record["seq"] for record in found if record["type"] == "user_message")
        for name, preview in (("Preview a rewind of those turns", True), ("Rewind them", False)):
            with clock(name):
                plan = web.call(f"{session}/rewind", {"before_seq": first, "files": True, "preview": preview})
            require(len(plan["changes"]) == 1, "plan the rewind")
    require(file.read_text() == text, "rewind")


def rewritten_file(braid: Braid, times: int, clock: Clock) -> None:
    count, lines = 20 * times, 5000
    rewrites = [step("bash", command=f"seq -f '{n},%g' {lines} > results.csv") for n in range(count)]
    set_replies(braid, *rewrites, DONE)
    with braid.serve(1):
        turn(session := braid.new_session())
        with clock("List the changes to a file of 5,000 lines that was written anew 20 times"):
            require(web.call(f"{session}/changes")["added"] == lines, "list every change")
        with clock("Blame its last version"):
            require(web.call(f"{session}/blame?path=results.csv")["runs"][0]["lines"] == lines, "name the author")


def many_hunks(braid: Braid, times: int, clock: Clock) -> None:
    count, file = 5000 * times, braid.workspace / "main.rs"
    file.write_text(source(count))
    set_replies(braid, step("bash", command=f"sed -i '0~10s/old/new/' {file.name}"), DONE)
    with braid.serve(1):
        turn(session := braid.new_session())
        with clock("List the changes to every tenth of 5,000 lines"):
            require(web.call(f"{session}/changes")["added"] == count // 10, "list every change")
        with clock("Blame those lines"):
            require(len(web.call(f"{session}/blame?path={file.name}")["runs"]) == count // 5, "name every author")
        with clock("Read their diff, and revert a hunk"):
            revert_first_hunk(session, file.name)
    require(file.read_text().count("new") == count // 10 - 1, "revert the hunk")


def large_tree(braid: Braid, times: int, clock: Clock) -> None:
    count = 2000 * times
    write_files(braid.workspace, {f"src/part{n // 20}/file{n}.rs": f"// Number {n}.\n" for n in range(count)})
    with braid.serve(1):
        for name, typed in (("Complete `@` among 2,000 files", "file123"), ("The next letter", "file1234")):
            with clock(name):
                best = web.call(f"{braid.url}/api/completions?q=@{typed}")[0]
            require(best["name"].endswith(f"/{typed}.rs"), "complete the path")
        for tool, pattern in (("glob", "**/file1234.*"), ("grep", r"Number 1234\.")):
            set_replies(braid, step(tool, pattern=pattern), DONE)
            with clock(f"A new session that finds one of them with `{tool}`"):
                require("file1234.rs" in results(turn(braid.new_session())), "find the file")


def attempts(braid: Braid, times: int, clock: Clock) -> None:
    count = 100 * times
    create_repository(braid, count)
    set_replies(braid, step("bash", command='sed -i "s/old(7)/new($SRANDOM)/" src/*/*.rs'), DONE)
    with braid.serve(3):
        session = braid.new_session()
        with clock("Three attempts that each edit 100 files"):
            group = run_group(session, "attempts", {"prompt": BRIEF, "attempts": 3})
        for offset, name in ((1, "Keep one"), (2, "Keep another instead")):
            with clock(name):
                plan = web.call(f"{session}/keep", {"sub_agent_task_id": f"c{int(group[1:]) + offset}"})
            require(len(plan["changes"]) == count, "keep the attempt")
    require(len(shell("git status --short", braid.workspace).splitlines()) == count, "change every file")


def batch_from_a_table(braid: Braid, times: int, clock: Clock) -> None:
    cities = [f"City {number}" for number in range(300 * times)]
    (braid.workspace / "cities.csv").write_text("\n".join(["city", *cities]))
    set_replies(braid, DONE)
    options = ["--items-file", "cities.csv", "--output", "rows.csv", "--yes", "--budget-tokens", 0]
    with clock("`braid batch` over a CSV of 300 rows"):
        command_line(braid, "batch", *braid.flags(), *options, "Where is {city}?")
    with (braid.workspace / "rows.csv").open(newline="") as file:
        rows = [(row["city"], row["result"]) for row in csv.DictReader(file)]
    require(rows == [(city, "Done.") for city in cities], "write each row once, in order")


def batch_taken_back(braid: Braid, times: int, clock: Clock) -> None:
    items = [f"note{number}.txt" for number in range(100 * times)]
    agents = [{"when": item, "steps": [step("write_file", file_path=item, content=item), DONE]} for item in items]
    failing = [
        agent | {"steps": [{"fail": {"status": 400}}]} if n % 10 == 9 else agent for n, agent in enumerate(agents)
    ]
    control(braid, "script", {"agents": failing}, "PUT")
    with braid.serve(8):
        session = braid.new_session()
        batch = {"description": "Notes", "prompt": "Write {item}", "items": items, "unattended": True}
        with clock("A batch of 100 items that each write a file"):
            group = run_group(session, "batches", batch)
        control(braid, "script", {"agents": agents}, "PUT")
        with clock("Retry the tenth that failed"):
            group = run_group(session, f"batches/{group}/retry", {})
        with clock("List the batch's changes"):
            require(web.call(f"{session}/changes")["count"] >= len(items), "list every change")
        for action, left in (("undo", 0), ("redo", len(items))):
            with clock(f"{action.capitalize()} the batch"):
                web.call(f"{session}/{action}", {"sub_agent_task_id": group})
            require(len(list(braid.workspace.glob("note*.txt"))) == left, action)


def write_office(path: Path, main: str, parts: Mapping[str, str]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", f'<Types xmlns="{OFFICE}/package/2006/content-types"/>')
        archive.writestr("_rels/.rels", relationship("officeDocument", main))
        for name, text in parts.items():
            archive.writestr(name, text)


def relationship(kind: str, target: str) -> str:
    one = f'<Relationship Id="r1" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{one}</Relationships>'


def write_workbook(path: Path, count: int) -> None:
    def row(number: int) -> str:
        numbers = "".join(f'<c r="{column}{number}"><v>{number}.5</v></c>' for column in "BCDEFGH")
        return f'<row r="{number}"><c r="A{number}" t="inlineStr"><is><t>Entry {number}.</t></is></c>{numbers}</row>'

    names = f'xmlns="{OFFICE}/spreadsheetml/2006/main" xmlns:r="{RELATIONSHIPS}"'
    rows = "".join(map(row, range(1, count + 1)))
    parts = {
        "xl/workbook.xml": f'<workbook {names}><sheets><sheet name="A" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": relationship("worksheet", "worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet {names}><sheetData>{rows}</sheetData></worksheet>",
    }
    write_office(path, "xl/workbook.xml", parts)


def write_document(path: Path, count: int) -> None:
    body = "".join(f"<w:p><w:r><w:t>Entry {n}. {'word ' * 40}</w:t></w:r></w:p>" for n in range(1, count + 1))
    text = f'<w:document xmlns:w="{OFFICE}/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>'
    write_office(path, "word/document.xml", {"word/document.xml": text})


def documents(braid: Braid, times: int, clock: Clock) -> None:
    count = 10_000 * times
    write_workbook(braid.workspace / "large.xlsx", count)
    write_document(braid.workspace / "large.docx", count)
    with braid.serve(1):
        for name, what in (("large.docx", "a docx of 10,000 paragraphs"), ("large.xlsx", "an xlsx of 10,000 rows")):
            set_replies(braid, step("read_file", file_path=name, offset=count - 10), DONE)
            with clock(f"Read the end of {what}"):
                require(f"Entry {count}." in results(turn(session := braid.new_session())), "read to the end")
        with clock("Preview that sheet"):
            require("Entry 1." in web.call(f"{session}/document?path=large.xlsx&part=1")["sheet"]["csv"], "show it")


def atif_import(braid: Braid, times: int, clock: Clock) -> None:
    def reply(number: int) -> Step:
        calls = [{"tool_call_id": f"t{number}", "function_name": "bash", "arguments": {"command": f"echo {number}"}}]
        observation = {"results": [{"source_call_id": f"t{number}", "content": f"Result {number}.\n{source(20)}"}]}
        return {"step_id": number, "source": "agent", "message": "", "tool_calls": calls, "observation": observation}

    count, file, data = 2000 * times, braid.home / "trajectory.json", ("--data", braid.home / "data")
    steps = [{"step_id": 1, "source": "user", "message": BRIEF}, *map(reply, range(2, count + 1))]
    agent = {"name": "other", "version": "1"}
    file.write_text(json.dumps({"schema_version": "ATIF-v1.6", "session_id": "s", "agent": agent, "steps": steps}))
    with clock("`braid import` of 2,000 steps"):
        session = command_line(braid, "import", *data, file)
    require(f"Result {count}." in command_line(braid, "export", *data, "--format", "atif", session), "import them")


def background_output(braid: Braid, times: int, clock: Clock) -> None:
    count = 1_000_000 * times
    process = step("bash", command=f"seq {count}; echo $((6 * 7)) done", run_in_background=True)
    set_replies(braid, process, step("bash_output", id="c1", wait=120), DONE)
    with braid.serve(1):
        with clock("A background process that prints a million lines, and `bash_output`"):
            require("42 done" in results(turn(session := braid.new_session())), "report the output's end")
        with clock("Read its log"):
            require(f"{count}\n" in web.call(f"{session}/processes/c1/log?after=0")["text"], "give the log")


def discovery(braid: Braid, times: int, clock: Clock) -> None:
    count = 50 * times
    for place in ("skills/skill{}/SKILL.md", "agents/agent{}.md", "commands/command{}.md"):
        text = "---\nname: {}\ndescription: Does one of many things, when it is asked to.\n---\n" + source(100)
        name = place.split("/")[1].removesuffix(".md")
        write_files(braid.workspace / ".claude", {place.format(n): text.format(name.format(n)) for n in range(count)})
    set_replies(braid, step("skill", name="skill42"), DONE)
    with braid.serve(1):
        with clock("List 50 skills, 50 agent types and 50 commands"):
            require(len(web.call(f"{braid.url}/api/setup")["skills"]) >= count, "list every skill")
        with clock("Complete `/` among them"):
            require(web.call(f"{braid.url}/api/completions?q=/command42"), "complete the command")
        with clock("A new session that loads one skill"):
            require("old(99)" in results(turn(braid.new_session())), "load the skill")


CASES: list[Case] = [
    many_files,
    many_turns,
    rewritten_file,
    many_hunks,
    large_tree,
    attempts,
    batch_from_a_table,
    batch_taken_back,
    documents,
    atif_import,
    background_output,
    discovery,
]


def columns(model: str) -> dict[str, Figures]:
    return at_both_sizes(model, CASES)
