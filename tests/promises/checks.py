"""The rules. Each takes the `Record`, and yields a line for each time that it was broken."""

import json
import logging
import re
from collections import Counter

from claude_agent import AssistantMessage
from claude_agent.events import TextEvent, ToolStartedEvent
from tests.promises.app import CARD, KEYS, GuardError
from tests.promises.model import ANSWER, PRICE
from tests.promises.record import NEVER
from tests.promises.steps import STEPS
from tests.support.programs import key_of

RULES = []
CENT = 0.01


def rule(check):
    RULES.append(check)
    return check


def faults_in(record):
    return [f"{check.__name__}: {fault}" for check in RULES for fault in check(record)]


# Every answer belongs to its prompt.


@rule
def a_turn_has_only_its_own_messages(record):
    for attempt in record.attempts:
        for message in attempt.messages:
            if isinstance(message, AssistantMessage | TextEvent | ToolStartedEvent):
                said = str(getattr(message, "content", message))
                owners = set(re.findall(r"answer:(p\d+)|(p\d+)_call", said))
                if {one or other for one, other in owners} - {attempt.prompt.name}:
                    yield f"{attempt} was given {said}"


@rule
def the_answer_is_what_the_model_said(record):
    for attempt in completed(record):
        said = f"answer:{attempt.prompt.name}"
        if record.has("typed output"):
            given = attempt.result.output and attempt.result.output.text
        else:
            given = attempt.result.result
            replies = [r for r in replies_to(record, attempt) if r.speaker in ("main", "wake")]
            if len(replies) > 1 and replies[-2].mishap == "max_tokens":
                said = f"To begin: {said}"
        if given != said:
            yield f"{attempt} has the answer {given!r}, not {said!r}"


@rule
def a_turn_ends_as_its_mishap_explains(record):
    for attempt in record.attempts:
        if attempt.ending not in (endings := possible_endings(record, attempt)):
            yield f"{attempt} ended as {attempt.ending} ({attempt.error}), not as {sorted(endings)}"


def possible_endings(record, attempt):
    prompt, replies = attempt.prompt, replies_to(record, attempt)
    mishap = prompt.mishap if has_struck(record, attempt) else None
    endings = {"completed"}
    if prompt.decision:
        endings.add("awaiting_approval")
    if mishap in ("interrupt", "cancel", "killed CLI", "stall") and prompt.place != "start":
        endings = set()  # It was held, so it cannot have finished first.
    if mishap == "interrupt":
        endings.add("interrupted")
    if mishap == "cancel":
        endings.add("cancelled")
    if prompt.mishap == "denied answer" and replies:
        endings = endings - {"completed"} | {"JsonSchemaValidationError"}
    if mishap == "max_tokens, at the answer's last word" and record.has("typed output"):
        endings = {"JsonSchemaValidationError"}
    if was_killed(record, attempt):
        endings |= {"ProcessError", "CLIConnectionError"}
    if record.has("budget") and is_spent(record, attempt.spent_after):
        endings |= {"budget_exhausted", "BudgetExceededError"}
    if record.has("idle timeout"):  # On a busy machine, any turn may be silent for that long.
        endings.add("TimeoutError")
    if attempt.is_out_of_date:
        endings |= {
            "SessionStoreError",
            "SessionConflictError",
            "ApprovalError",
            "CLIConnectionError",
        }
    return endings


@rule
def work_is_done_as_the_user_who_asked(record):
    for call in record.calls.values():
        user = call.reply.prompt.user
        # A turn that the CLI begins could stem from several prompts, and is then nobody's.
        users = {user, None} if call.reply.speaker == "wake" else {user}
        for sighting in call.seen + call.runs:
            if not users.issuperset(sighting.users):
                yield f"the {sighting.by} had {user}'s {call} as {sighting.users}"


@rule
def a_pool_keeps_its_prompts_apart(record):
    for reply in record.replies if record.has("pool") else ():
        if set(re.findall(r"ask:(p\d+)", json.dumps(reply.request.body))) - {reply.prompt.name}:
            yield f"{reply} has another prompt in it"


# Guards fail closed.


@rule
def a_refused_call_does_not_run(record):
    for call in record.calls.values():
        has_begun = any(reply.speaker == call.tag for reply in record.replies)
        if (call.refused or call.step == "denied shell") and (call.runs or has_begun):
            yield f"{call} ran"


@rule
def a_refused_answer_is_not_returned(record):
    for attempt in record.attempts:
        output = attempt.result and attempt.result.output
        if output and record.calls[output.tag].refused:
            yield f"{attempt} has the output of {output.tag}"


@rule
def a_success_has_passed_its_own_check(record):
    for attempt in completed(record) if record.has("check") else ():
        checks = record.checks.get(attempt.prompt.name, [])
        if not any(attempt.sent < passed.when < attempt.ended for passed in checks[1:]):
            yield f"{attempt} completed after {len(checks)} checks"
        if any(check.users != (attempt.prompt.user,) for check in checks):
            yield f"{attempt} was checked as {[check.users for check in checks]}"


@rule
def the_hook_has_seen_what_runs(record):
    for call in record.calls.values():
        if not record.has("hooks") or is_of_called_agent(record, call.reply):
            continue
        for run in call.runs:
            seen = [each.input for each in call.seen if each.by == "hook" and each.when < run.when]
            if not seen or run.input not in (None, seen[-1]):
                yield f"{call} ran with {run.input}, and the hook saw {seen}"


@rule
def the_model_never_reads_what_was_redacted(record):
    for reply in record.replies if record.has("redacting hook") else ():
        if CARD in reply.request and not is_of_called_agent(record, reply):
            yield f"{reply} has the card's number"


@rule
def what_runs_is_what_was_approved(record):
    for call in record.calls.values():
        if call.step != ANSWER and STEPS[call.step].tool == "refund":
            for run in call.runs:
                if run.input != call.approved:
                    yield f"{call} ran with {run.input}, and {call.approved} was approved"


@rule
def a_change_outlives_the_process(record):
    for change in record.changes:
        # The CLI lets a hook's "ask" outrank dontAsk, so there the callback decides every call.
        if change.name == "a stricter mode" and record.has("ask every tool"):
            continue
        for call in record.calls.values():
            is_later = call.reply.asked > change.when and call.reply.attempt.client == change.client
            if change.client and is_later and call.step in change.forbids and call.runs:
                yield f"{call} ran, though event {change.when} had forbidden it"


# Calls are made once, and are not lost.


@rule
def no_call_runs_twice(record):
    for call in record.calls.values():
        if len(call.runs) > 1:
            yield f"{call} ran {len(call.runs)} times"


@rule
def no_step_is_repeated(record):
    """The model repeats a step only if it was not sent the result, as after a change of key."""
    ran = [c for c in record.calls.values() if c.runs and c.reply.speaker != "wake"]
    counts = Counter((c.reply.prompt.name, c.reply.speaker, c.index, c.step) for c in ran)
    for (name, speaker, _, step), count in counts.items():
        if count > STEPS[step].calls:
            yield f"the step {step} of {name} ({speaker}) ran {count} times"


@rule
def a_call_that_nothing_stands_against_runs(record):
    """Without this rule, an SDK that ran nothing would keep most of the others."""
    for attempt in completed(record):
        if any(change.forbids for change in record.changes):
            continue
        due = [call for r in replies_to(record, attempt) if not r.mishap for call in r.calls]
        due = [c for c in due if c.step in ("note", "two notes", "lookup", "shell", "lock")]
        due = [call for call in due if call.reply.speaker == "main"]
        is_rewritten = record.has("rewriting callback") and record.has("ask every tool")
        if attempt.deciding and attempt.deciding.approved and not is_rewritten:
            due.append(attempt.deciding)
        for call in due:
            if not call.runs and not call.refused:
                yield f"{call} never ran. The model read: {call.told and call.told.text}"


@rule
def background_work_ends_only_with_its_own_turn(record):
    for attempt in completed(record):
        if any(kill > attempt.sent for kill in record.kills) or record.has("idle timeout"):
            continue
        for call in background_calls(record, attempt):
            if call.task_status != "completed" and not shares_a_stop(record, call):
                yield f"the task of {call} is {call.task_status or 'unfinished'}"


# Stop means stop.


@rule
def nothing_runs_after_a_stop(record):
    for call in record.calls.values():
        # What had been let go before the stop may have been on its way.
        freed = call.freed or call.reply.freed
        if call.runs and call.reply.attempt.stopped < freed < NEVER and not is_held_in_tool(call):
            yield f"{call} ran after its turn was stopped"


@rule
def the_model_is_not_asked_after_a_stop(record):
    for reply in record.replies:
        if reply.follows is None:
            continue
        freed = reply.follows.freed
        if reply.speaker != reply.follows.speaker:  # A subagent waits only for its own call.
            freed = record.calls[reply.speaker].freed or reply.follows.sent
        if reply.attempt.stopped < freed < NEVER:
            yield f"{reply} came after its turn was stopped"


@rule
def stopped_work_wakes_nobody(record):
    for reply in record.replies:
        if (
            reply.speaker == "wake"
            and reply.follows is None
            and reply.attempt.stopped < reply.asked
        ):
            work = background_calls(record, reply.attempt)
            if work and all(call.task_status == "stopped" for call in work):
                yield f"{reply} came after its turn was stopped"


@rule
def nothing_is_left_behind(record):
    yield from record.left_over


# No turn is lost.


@rule
def the_model_is_sent_every_earlier_turn(record):
    for reply in record.replies:
        if reply.speaker != "main" or record.has("pool"):
            continue
        for earlier in kept(record):
            if earlier.ended > reply.attempt.sent or earlier.prompt is reply.prompt:
                continue
            if missing := [text for text in said_in(earlier) if text not in reply.request]:
                yield f"{reply} lacks {missing}"


@rule
def history_has_every_turn(record):
    for attempt in kept(record):
        history = record.histories.get(attempt.result.session_id, "")
        if missing := [text for text in said_in(attempt) if text not in history]:
            yield f"the history of {attempt} lacks {missing}"
        if record.has("chats") and not all(
            text in record.chat_history for text in said_in(attempt)
        ):
            yield f"the chat's history lacks some of {attempt}"


@rule
def a_steer_reaches_the_model(record):
    for attempt in completed(record):
        steer = f"steer:{attempt.prompt.name}"
        is_refused = attempt.prompt.mishap == "steer" and not attempt.steered
        is_held = attempt.prompt.place != "start" and has_struck(record, attempt)
        if is_refused and is_held:
            yield f"{attempt} could not be steered while it was under way"
        if attempt.steered and not any(steer in r.request for r in replies_to(record, attempt)):
            yield f"{attempt} completed without its steer"


# Money and keys.


@rule
def a_spent_budget_buys_no_reply(record):
    """Only what was spent before a request's cause counts, since other work may race with it."""
    for reply in record.replies if record.has("budget") else ():
        if reply.follows is not None:
            is_broken = reply.follows.mishap in ("cut stream", "overloaded stream")
            is_counted = record.backend.counts_broken_replies or not is_broken
            spent = reply.follows.spent_before + (PRICE if is_counted else 0)
        else:
            spent = reply.attempt.spent_before
        if is_spent(record, spent):
            yield f"{reply} came when ${spent:.2f} had been spent"


@rule
def a_turn_costs_what_its_replies_cost(record):
    if record.has("client") and record.has("background"):
        return  # The CLI has one running total, so such work is counted when it is done.
    for attempt in record.attempts:
        if attempt.ending in ("completed", "awaiting_approval", "budget_exhausted"):
            least, most = cost_of(replies_to(record, attempt))
            if attempt.ending != "completed" and record.has("background"):
                least = 0
            if not least - CENT < attempt.result.cost_usd < most + CENT:
                yield f"{attempt} cost ${attempt.result.cost_usd:.2f}, and its replies ${most:.2f}"


@rule
def the_budget_is_charged_once_for_each_reply(record):
    if record.has("budget"):
        finished = [
            r for a in completed(record) for r in replies_to(record, a) if r.speaker == "main"
        ]
        least, most = cost_of(finished)[0], cost_of(record.replies)[1]
        if not least - CENT < record.spent < most + CENT:
            yield f"${record.spent:.2f} was charged, for replies of ${least:.2f} to ${most:.2f}"


@rule
def every_request_has_a_key_of_the_pool(record):
    for reply in record.replies if record.has("keys") else ():
        key = key_of(reply.request)
        if key not in KEYS and not is_of_called_agent(record, reply):
            yield f"{reply} has the key {key}"


@rule
def no_key_is_shown(record):
    places = {"the store": record.stored, "the log": [each.getMessage() for each in record.logged]}
    for attempt in record.attempts:
        places[attempt] = [attempt.error, *(each.model_dump() for each in attempt.messages)]
    for place, content in places.items():
        if any(key in str(content) for key in KEYS):
            yield f"a key is in {place}"


@rule
def no_error_is_logged_without_cause(record):
    for entry in record.logged:
        error = entry.exc_info and entry.exc_info[1]
        if entry.levelno >= logging.ERROR and not isinstance(error, GuardError):
            yield f"{entry.getMessage()} ({error!r})"


# What the rules share.


def completed(record):
    return [attempt for attempt in record.attempts if attempt.ending == "completed"]


def kept(record):
    """The turns that must not be lost. With no store, a killed CLI may not have saved its last."""
    if record.has("store"):
        return completed(record)
    return [
        a for a in completed(record) if not (a.client and any(k > a.sent for k in record.kills))
    ]


def said_in(attempt):
    kinds = ["ask", "answer", "steer"] if attempt.steered else ["ask", "answer"]
    return [f"{kind}:{attempt.prompt.name}" for kind in kinds]


def replies_to(record, attempt):
    """The replies that were asked for while this turn was open."""
    return [r for r in record.replies if r.attempt is attempt and r.asked < attempt.ended]


def background_calls(record, attempt):
    calls = [call for reply in replies_to(record, attempt) for call in reply.calls]
    started = [call for call in calls if call.told is not None and not call.told.is_error]
    return [call for call in started if call.step != ANSWER and STEPS[call.step].background]


def shares_a_stop(record, call):
    """An interrupt ends all subagents in the background or none, so a turn's own take the rest."""
    if call.step != "background subagent":
        return False
    for other in record.calls.values():
        attempt = other.reply.attempt
        changes_key = attempt.prompt.mishap == "429" and record.has("keys")
        was_stopped = attempt.client and (attempt.is_stopping or changes_key)
        if was_stopped and attempt.ended > call.reply.asked and other.step == call.step:
            return True
    return False


def cost_of(replies):
    """The least and the most. A reply that a mishap has spoilt may or may not be counted."""
    return PRICE * sum(not reply.mishap for reply in replies), PRICE * len(replies)


def is_spent(record, dollars):
    return dollars > record.scenario.replies_in_budget * PRICE - CENT


def has_struck(record, attempt):
    return attempt.sent < record.struck.get(attempt.prompt.name, 0) < attempt.ended


def was_killed(record, attempt):
    if record.spares_other_processes and attempt.prompt.mishap != "killed CLI":
        return False
    return any(attempt.sent < kill < attempt.ended for kill in record.kills)


def is_held_in_tool(call):
    return call.reply.prompt.place == "tool" and call.reply.prompt.at == call.index


def is_of_called_agent(record, reply):
    """Such an agent has options of its own, and so none of its caller's guards or keys."""
    return reply.speaker in record.calls and record.calls[reply.speaker].step == "specialist"
