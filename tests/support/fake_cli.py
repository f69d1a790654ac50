"""A stand-in for Claude Code, for the faults that no real one can produce.

Each prompt is Python, run here with this module's names: `say("Hi"); finish()`. Use it through
`tests.support.faults.fake_options`. It imports little, so that it starts quickly.
"""

import json
import os
import signal
import sys

version = os.environ.get("FAKE_VERSION", "2.1.358")
prompt_id = None
replies = {}
"""How often to answer each kind of control request. By default, once."""
unanswered = []


def raw(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def line(**frame):
    return json.dumps(frame, ensure_ascii=False).encode() + b"\n"


def send(**frame):
    raw(line(**frame))


def assistant(text):
    return line(type="assistant", message={"content": [{"type": "text", "text": text}]})


def say(text):
    raw(assistant(text))


def deltas(count):
    event = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "word "}}
    raw(line(type="stream_event", event=event) * count)


def finish(text="Done.", **fields):
    global prompt_id
    answered, prompt_id = prompt_id, None
    said = {"subtype": "success", "result": text, "session_id": "fake"} | fields
    send(type="result", user_message_uuids=[answered], **said)


def reply(request_id, **body):
    response = {"subtype": "success", "request_id": request_id, "response": body}
    send(type="control_response", response=response)


def hang():
    while True:
        signal.pause()


def _serve(request_id, subtype):
    times = replies.get(subtype, 1)
    for _ in range(times):
        reply(request_id, claude_code_version=version, subtype=subtype)
    if not times:
        unanswered.append(request_id)
    elif subtype == "interrupt" and prompt_id:
        finish(subtype="error_during_execution", terminal_reason="aborted_streaming")
    elif subtype == "end_session":
        sys.exit()


if __name__ == "__main__":
    if "--version" in sys.argv:
        print(version)
        sys.exit()
    exec(os.environ.get("FAKE_AT_START", ""))
    for _line in sys.stdin.buffer:
        _frame = json.loads(_line)
        if _frame["type"] == "control_request":
            _serve(_frame["request_id"], _frame["request"]["subtype"])
        elif _frame["type"] == "user":
            prompt_id = _frame["uuid"]
            send(type="command_lifecycle", command_uuid=prompt_id, state="started")
            exec(_frame["message"]["content"])
