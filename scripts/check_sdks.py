"""Shows that OpenAI's and Anthropic's own SDKs accept the scripted model's streams: `check_sdks.py EXECUTABLE`.

Each SDK validates every event against its types, assembles the reply, and sends it back in a second request.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import anthropic
import openai

TEXT, THOUGHT, ARGUMENTS = "Looking, 你好 👋", "First.\n\nSecond.", {"path": "src"}
SCRIPT = {
    "context_window": 1000,
    "api_key": "key",
    "agents": [
        {
            "steps": [
                {"text": TEXT, "reasoning": THOUGHT, "calls": [{"name": "ls", "arguments": ARGUMENTS}] * 2, "chunk": 3},
                {"text": "Done."},
            ]
        }
    ],
}
SCHEMA: dict[str, object] = {"type": "object", "properties": {"path": {"type": "string"}}}

# The text, reasoning and arguments of the first reply, and the text of the second.
Heard = tuple[str | None, str, list[object], str | None]


def chat(url: str, prompt: str) -> Heard:
    client = openai.OpenAI(base_url=url, api_key="key", _strict_response_validation=True)
    messages: list[Any] = [{"role": "user", "content": prompt}]
    tools: list[Any] = [{"type": "function", "function": {"name": "ls", "parameters": SCHEMA}}]

    def reply() -> dict[str, Any]:
        with client.chat.completions.stream(model="m", messages=messages, tools=tools) as stream:
            return stream.get_final_completion().choices[0].message.model_dump(exclude_none=True)

    first = reply()
    calls = first["tool_calls"]
    messages += [first, *({"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in calls)]
    arguments = [json.loads(call["function"]["arguments"]) for call in calls]
    return first["content"], first["reasoning_content"], arguments, reply()["content"]


def responses(url: str, prompt: str) -> Heard:
    client = openai.OpenAI(base_url=url, api_key="key", _strict_response_validation=True)
    items: list[Any] = [{"role": "user", "content": prompt}]
    tools: list[Any] = [{"type": "function", "name": "ls", "parameters": SCHEMA, "strict": False}]

    def reply() -> openai.types.responses.Response:
        with client.responses.stream(model="m", input=items, tools=tools, store=False) as stream:
            return stream.get_final_response()

    first = reply()
    calls = [item for item in first.output if item.type == "function_call"]
    thoughts = [part.text for item in first.output if item.type == "reasoning" for part in item.summary]
    items += first.output
    items += [{"type": "function_call_output", "call_id": call.call_id, "output": "ok"} for call in calls]
    return first.output_text, "\n\n".join(thoughts), [json.loads(call.arguments) for call in calls], reply().output_text


def messages(url: str, prompt: str) -> Heard:
    client = anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="key", _strict_response_validation=True)
    turns: list[Any] = [{"role": "user", "content": prompt}]
    tools: list[Any] = [{"name": "ls", "input_schema": SCHEMA}]

    def reply() -> list[Any]:
        with client.messages.stream(model="m", max_tokens=100, messages=turns, tools=tools) as stream:
            return list(stream.get_final_message().content)

    thinking, text, *calls = first = reply()
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]
    turns += [{"role": "assistant", "content": first}, {"role": "user", "content": results}]
    return text.text, thinking.thinking, [call.input for call in calls], reply()[0].text


def check(converse: Callable[[str, str], Heard], url: str) -> None:
    heard = converse(url, "Go")
    if heard != (TEXT, THOUGHT, [ARGUMENTS] * 2, "Done."):
        sys.exit(f"{converse.__name__}: the SDK heard {heard}")
    try:
        converse(url, "word " * 1000)
    except (openai.BadRequestError, anthropic.BadRequestError):
        print(f"ok: {converse.__name__}")
    else:
        sys.exit(f"{converse.__name__}: the SDK saw no overflow")


def main(executable: str) -> None:
    print(f"openai {openai.__version__}, anthropic {anthropic.__version__}")
    with tempfile.NamedTemporaryFile("w") as script:
        json.dump(SCRIPT, script)
        script.flush()
        with subprocess.Popen([executable, "0", script.name], stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                url = server.stdout.readline().strip()
                for converse in (chat, responses, messages):
                    check(converse, url)
            finally:
                server.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
