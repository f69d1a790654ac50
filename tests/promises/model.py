"""The scripted model. It works out from each request whose work it is and what step is next.

The texts carry marks for that. A prompt is `ask:p1`, an addition to it is `steer:p1`, and a
subagent is given `task:<tag of the call>`. The answer to any of p1's work is `answer:p1`.
"""

import json
import re
from itertools import takewhile

from claude_agent.testing import HttpError, ToolCall, Usage
from tests.promises.mishaps import MISHAPS
from tests.promises.record import NEVER, Call, Change, Reply
from tests.promises.steps import STEPS

USAGE = Usage(10_000, 0)
PRICE = 0.03
"""Dollars for each reply."""
MOST_REPLIES = 200
ANSWER = "answer"
"""The step of a call that gives typed output."""


class Model:
    def __init__(self, record, holds, folder):
        self._record = record
        self._holds = holds
        self._folder = folder

    def reply(self, request):
        record = self._record
        if len(record.replies) > MOST_REPLIES:
            return HttpError(400, "This scenario is going round in circles.")
        self._note_results(request)
        prompt, speaker, steps = self._whose(request)
        made = [
            call
            for call in self._calls_in(request)
            if (call.reply.prompt, call.reply.speaker) == (prompt, speaker)
        ]
        starter = record.calls.get(speaker)
        cause = made[-1] if made else starter
        asked = record.note(f"the model is asked: {prompt.name}, {speaker}")
        attempt = starter.reply.attempt if starter else record.latest_attempt(prompt.name)
        reply = Reply(request, asked, attempt, speaker, follows=cause and cause.reply)
        record.replies.append(reply)

        index = min(made[-1].index + 1 if made else 0, len(steps))
        if index < len(steps):
            parts = [
                self._call(reply, steps[index], index) for _ in range(STEPS[steps[index]].calls)
            ]
        else:
            parts = [self._answer(reply, index, made)]
        return [*self._with_mishap(reply, index, parts), USAGE]

    def _whose(self, request):
        """Return the prompt behind a request, who is speaking, and that speaker's steps."""
        record, messages = self._record, request.messages
        opening = list(takewhile(lambda message: message["role"] != "assistant", messages))
        if task := re.search(r"task:(\w+)", json.dumps(opening)):
            call = record.calls[task[1]]
            steps = [name for name in STEPS[call.step].task if self._can_take(name)]
            return call.reply.prompt, call.tag, steps

        attempt, woken_by, has_replied = None, None, False
        for message in messages:
            if message["role"] == "assistant":
                has_replied = True
                continue
            for block in blocks_of(message):
                # Within a turn, the CLI tells of a task's end in a tool's result. As text of its
                # own, it is what the CLI has begun a turn for.
                if ended := re.findall(r"<tool-use-id>(\w+)<", block.get("text", "")):
                    woken_by = record.calls[ended[-1]]
                if attempt and self._is_continuation(block) and attempt.ended == NEVER:
                    woken_by = None
                if asked := re.findall(r"(?:ask|steer):(p\d+)", json.dumps(block)):
                    attempt, woken_by, has_replied = record.latest_attempt(asked[-1]), None, False
        is_waiting = not has_replied and attempt.ended == NEVER and not attempt.is_stopping
        if woken_by is None or is_waiting:
            return attempt.prompt, "main", attempt.prompt.steps
        return woken_by.reply.prompt, "wake", ["note"]

    def _is_continuation(self, block):
        """Whether this was sent to go on with a turn. A wake can slip in just before it."""
        text = block.get("text", "")
        is_sent_back = self._record.has("typed output") and text.startswith("Stop hook feedback")
        # With the last, a CLI goes on from a held call. It first tells of tasks that it has lost.
        others = ("Go on with the task", "did not pass its check", "Continue from where you left")
        return is_sent_back or any(words in text for words in others)

    def _can_take(self, step):
        return all(map(self._record.has, STEPS[step].needs))

    def _calls_in(self, request):
        blocks = (block for message in request.messages for block in blocks_of(message))
        return [self._record.calls[block["id"]] for block in blocks if block["type"] == "tool_use"]

    def _note_results(self, request):
        for result in request.tool_results:
            call = self._record.calls[result.tool_use_id]
            if call.told is not None:
                continue
            call.told = result
            when = self._record.note(f"the model reads of {call}: {result.text[:90]!r}")
            if call.step != ANSWER and STEPS[call.step].forbids and not result.is_error:
                client = self._record.latest_attempt(call.reply.prompt.name).client
                self._record.changes.append(
                    Change(call.step, when, client, STEPS[call.step].forbids)
                )

    def _new_call(self, reply, step, index):
        tag = f"{reply.prompt.name}_call{len(self._record.calls) + 1}"
        call = self._record.calls[tag] = Call(tag, step, index, reply)
        reply.calls.append(call)
        self._record.note(f"the model calls {call}")
        return call

    def _call(self, reply, name, index):
        step, call = STEPS[name], self._new_call(reply, name, index)
        if step.background and not step.task:
            self._holds.in_background_command(call)
        return ToolCall(step.tool, step.input(call.tag, self._folder), id=call.tag)

    def _answer(self, reply, index, made):
        reply.is_answer = True
        text = f"answer:{reply.prompt.name}"
        if reply.speaker not in ("main", "wake"):
            return "The task is done."
        if not self._record.has("typed output"):
            return text
        has_tried = any(call.step == ANSWER for call in made)
        if has_tried and reply.prompt.mishap == "denied answer":
            return "I give up."
        call = self._new_call(reply, ANSWER, index)
        return ToolCall("StructuredOutput", {"tag": call.tag, "text": text}, id=call.tag)

    def _with_mishap(self, reply, index, parts):
        record, prompt = self._record, reply.prompt
        starter = record.calls.get(reply.speaker)
        if starter is None:
            strikes = reply.speaker == "main" and record.strikes(prompt, index, "reply")
        elif STEPS[starter.step].background:
            return [*self._holds.in_background_reply(starter, reply), *parts]
        else:
            strikes = record.strikes(prompt, starter.index, "subagent")

        if strikes and MISHAPS[prompt.mishap].act:
            return [self._holds.in_reply(reply), *parts]
        self._holds.free(reply)
        if strikes:
            reply.mishap = prompt.mishap
            return MISHAPS[prompt.mishap].reply(parts)
        return parts


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
