"""Checks a real server against its own OpenAPI document, with schemathesis.

Usage: python scripts/check_api.py BRAID_BINARY

Schemathesis also loads this file for the hook below.
"""

import json
import os
import subprocess
import sys
import tempfile
import urllib.request
from http.client import HTTPResponse
from pathlib import Path
from typing import Any

import jsonschema_rs
import schemathesis

DEMO_MODEL = "demo/scripted"
# A stream never ends, and the provider routes would call whatever address was generated.
LEFT_OUT = r"/events$|^/api/provider"
# The schema cannot say that a message must not be blank, or that an attachment must have been uploaded.
UNCHECKED = "positive_data_acceptance"
CONFIG = """
[parameters]
"path.id" = "{session}"

# The other operations need their session to stay.
[[operations]]
include-name = "DELETE /api/sessions/{{id}}"
parameters = {{ "path.id" = "{spare}" }}
"""


@schemathesis.hook
def before_call(_context: schemathesis.HookContext, case: schemathesis.Case[Any], _kwargs: dict[str, object]) -> None:
    """Keeps generated requests on the demo model and inside the scratch folder."""
    for part in (case.body, case.query):
        if isinstance(part, dict):
            for name, value in (("model", DEMO_MODEL), ("workspace", ".")):
                if isinstance(part.get(name), str):
                    part[name] = value
    if case.path == "/api/folders" and isinstance(case.query, dict) and isinstance(case.query.get("path"), str):
        case.query["path"] = "."


def send(url: str, token: str, body: dict[str, str] | None = None) -> HTTPResponse:
    """Sends one request to the server, never through a proxy."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Authorization": f"Bearer {token}"})
    answer: HTTPResponse = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    return answer


def check_stream(base: str, token: str, session: str) -> None:
    """Runs the demo, and checks every frame of its stream against the document."""
    components = json.load(send(f"{base}/api/openapi.json", token))["components"]
    validator = jsonschema_rs.Draft202012Validator({"$ref": "#/components/schemas/Frame", "components": components})
    with send(f"{base}/api/sessions/{session}/events", token) as stream:
        send(f"{base}/api/sessions/{session}/messages", token, {"text": "Analyse sales.csv."})
        for frame in (json.loads(line[5:]) for line in stream if line.startswith(b"data:")):
            validator.validate(frame)
            if frame["type"] == "approval_requested":
                # Besides its question, the demo only asks where there is no sandbox.
                options = frame.get("options")
                answer = {"decision": "respond", "message": options[0]} if options else {"decision": "approve"}
                send(f"{base}/api/sessions/{session}/approvals/{frame['approval_id']}", token, answer)
            elif frame["type"] == "run_finished":
                return
    raise RuntimeError("The stream ended before the run did.")


def check(base: str, token: str, folder: Path) -> int:
    """Runs schemathesis against a session that holds a finished demo."""
    session, spare = (json.load(send(f"{base}/api/sessions", token, {}))["id"] for _ in range(2))
    check_stream(base, token, session)
    (folder / "schemathesis.toml").write_text(CONFIG.format(session=session, spare=spare))
    command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{base}/api/openapi.json"]
    command += ["--header", f"Authorization: Bearer {token}", "--exclude-path-regex", LEFT_OUT]
    command += ["--checks", "all", "--exclude-checks", UNCHECKED, "--seed", "1", "--max-examples", "25"]
    environment = {**os.environ, "SCHEMATHESIS_HOOKS": str(Path(__file__).resolve()), "NO_PROXY": "127.0.0.1"}
    return subprocess.run(command, cwd=folder, env=environment, check=False).returncode


def main(binary: Path) -> int:
    """Starts a server in a scratch folder, checks it, and stops it."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binary.resolve()), "serve", "--demo", "--no-open", "--port", "0"]
        environment = {"HOME": folder, "PATH": os.environ["PATH"], "BRAID_LOG": "braid=warn"}
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                base, token = server.stdout.readline().strip().split("/#token=")
                return check(base, token, Path(folder))
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
