"""From a seed to a scenario.

Each question has dice of its own, and so has each row of a table. A new row therefore changes only
the scenarios that draw it, and the seeds of the short run go on meaning what they meant.
"""

import random
from dataclasses import replace

from tests.promises.backends import abilities_of
from tests.promises.features import FEATURES
from tests.promises.mishaps import INTERLUDES, MISHAPS
from tests.promises.scenario import Prompt, Scenario
from tests.promises.steps import STEPS

USERS = ("ada", "bo", "cy")
DECISIONS = {"approve": 4, "approve twice": 1, "edit": 2, "reject": 2, "ignore": 1}
# `Chats` takes no `output_type`, shows no turn that the CLI begins, and passes on no context
# variable, which the server and the check read.
NOT_WITH_CHATS = ("typed output", "background", "server", "check")
WITH_CHATS = {"store": True} | dict.fromkeys(NOT_WITH_CHATS, False)


class Dice:
    def __init__(self, *path):
        self._path = path

    def about(self, topic):
        return Dice(*self._path, topic)

    def chance(self, question, chance):
        return self._roll(question) < chance

    def pick(self, question, weights):
        """Each choice rolls for itself. With this power, it wins in proportion to its weight."""
        if not isinstance(weights, dict):
            weights = dict.fromkeys(weights, 1)
        return max(weights, key=lambda each: self._roll(question, each) ** (1 / weights[each]))

    def _roll(self, *question):
        return random.Random(repr((self._path, question))).random()


def draw(seed, backend="claude"):
    """On another backend, a seed draws the same scenario, less what that backend lacks."""
    dice, can = Dice(seed), abilities_of(backend)
    handles = {"client": 5, "query": 3, "pool": 1.5}
    if can_draw(FEATURES["store"], can):  # Two workers share a chat through it.
        handles["chats"] = 1.5
    handle = dice.pick("handle", handles)
    features = []
    for name, feature in FEATURES.items():
        if handle == "chats" and name in WITH_CHATS:
            features += [name] * WITH_CHATS[name]
        elif can_draw(feature, {handle, *features, *can}) and dice.chance(name, feature.chance):
            features.append(name)

    prompts = []
    count = dice.pick("prompts", (3, 4, 5) if handle in ("client", "chats") else (2, 3))
    for number in range(1, count + 1):
        name = f"p{number}"
        prompts.append(draw_prompt(dice.about(name), name, {handle, *features, *can}, prompts))
    return Scenario(
        seed,
        handle,
        loop=dice.pick("loop", {"asyncio": 3, "trio": 1}),
        features=tuple(features),
        prompts=tuple(prompts),
        replies_in_budget=dice.pick("replies in budget", (1, 2, 3, 4, 5, 6, 8, 10, 100)),
        backend=backend,
    )


def can_draw(row, has):
    return has.issuperset(row.needs)


def draw_prompt(dice, name, has, earlier):
    weights = {name: step.weight for name, step in STEPS.items() if can_draw(step, has)}
    count = dice.pick("steps", {0: 1, 1: 4, 2: 3, 3: 1})
    steps = tuple(dice.pick(f"step {index}", weights) for index in range(count))
    prompt = Prompt(name, dice.pick("user", USERS), steps)
    if earlier:
        prompt = draw_timing(dice, prompt, has, earlier)
    if any(STEPS[step].tool == "refund" for step in prompt.steps):
        prompt = replace(prompt, decision=dice.pick("decision", DECISIONS))
    if dice.chance("mishap", 0.55):
        prompt = draw_mishap(dice, prompt, has)
    return for_a_chat(prompt, earlier) if "chats" in has else prompt


def for_a_chat(prompt, earlier):
    """A chat's turn outlives its reader, and a command goes to whichever turn is the oldest."""
    if prompt.mishap == "cancel":
        prompt = replace(prompt, mishap="interrupt")
    if (prompt.mishap, prompt.place) == ("steer", "start"):  # It may come too late for the turn.
        prompt = replace(prompt, place="reply")
    is_plain = not any(each.mishap or each.decision for each in (*earlier[-1:], prompt))
    return replace(prompt, overlaps=prompt.overlaps and is_plain)


def draw_timing(dice, prompt, has, earlier):
    """Decide how a prompt follows the earlier ones."""
    if "pool" in has or "chats" in has:
        return replace(prompt, overlaps=dice.chance("overlaps", 0.6))
    if "query" in has:
        # The first prompt must have ended, for there to be a conversation to resume.
        can_overlap = len(earlier) > 1
        return replace(prompt, overlaps=can_overlap and dice.chance("overlaps", 0.6))

    if "store" in has and dice.chance("elsewhere", 0.15):
        steps = tuple(step for step in prompt.steps if can_draw(STEPS[step], has - {"client"}))
        return replace(prompt, steps=steps, elsewhere=True)
    if not earlier[-1].elsewhere and dice.chance("overlaps", 0.25):
        return replace(prompt, overlaps=True)

    before = [
        name
        for name, interlude in INTERLUDES.items()
        if can_draw(interlude, has) and dice.chance(name, interlude.chance)
    ]
    # A change is tested only by a call that it forbids, and best in a new process. Chance alone
    # would seldom bring the three together.
    changes = [INTERLUDES[name] for each in earlier for name in each.before]
    changes += [INTERLUDES[name] for name in before]
    changes += [STEPS[name] for each in earlier for name in each.steps]
    steps = prompt.steps
    if forbidden := [step for change in changes for step in change.forbids]:
        steps = (dice.pick("forbidden", forbidden), *steps[1:])
        if "a crash" not in before and dice.chance("crash after a change", 0.4):
            before.append("a crash")
    return replace(prompt, steps=steps, before=tuple(before))


def draw_mishap(dice, prompt, has):
    spots = {
        name: [
            (at, place)
            for at in range(len(prompt.steps) + 1)
            for place in mishap.places
            if place in places_in(prompt, at, has)
            and (at == len(prompt.steps) or not mishap.only_at_answer)
        ]
        for name, mishap in MISHAPS.items()
        if can_draw(mishap, has)
    }
    name = dice.pick("which mishap", {name: MISHAPS[name].weight for name in spots if spots[name]})
    at, place = dice.pick("spot", spots[name])
    return replace(prompt, mishap=name, at=at, place=place)


def places_in(prompt, at, has):
    """The places that a turn passes at this step."""
    step = STEPS[prompt.steps[at]] if at < len(prompt.steps) else None
    is_call = step is not None or "typed output" in has
    is_asked = step is not None and ("ask every tool" in has or step.tool == "Bash")
    is_asked = is_asked and step is not STEPS["denied shell"]
    passes = {
        "start": at == 0,
        "reply": True,
        "guard": is_call and "hooks" in has,
        "callback": is_asked and "can_use_tool" in has,
        "tool": step is not None and step.runs_in == "python",
        "subagent": step is not None and bool(step.task) and not step.background,
    }
    return [place for place in passes if passes[place]]
