"""A scenario is plain data. Its names are the keys of the tables in the files that follow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Prompt:
    name: str
    user: str
    steps: tuple[str, ...] = ()
    """What the model does before it answers."""
    mishap: str | None = None
    at: int = 0
    """The index of the step that the mishap strikes. `len(steps)` is the answer."""
    place: str = "reply"
    """Where in that step it strikes. See `mishaps.PLACES`."""
    decision: str | None = None
    """What a person says to each call that is held for approval."""
    before: tuple[str, ...] = ()
    """What happens to the client before this prompt is sent."""
    overlaps: bool = False
    """Whether it is sent together with the prompt before it."""
    elsewhere: bool = False
    """Whether another worker sends it, with `query(resume=...)`, while the client is connected."""

    def __str__(self):
        steps = [*self.steps, "answer"]
        if self.mishap:
            steps[self.at] += f" [{self.mishap}, at the {self.place}]"
        notes = [f"after {event}" for event in self.before]
        if self.overlaps:
            notes.append("with the one above")
        if self.elsewhere:
            notes.append("from another worker")
        if self.decision:
            notes.append(f"to {self.decision}")
        return f"{', '.join([self.name, self.user, *notes])}: {' > '.join(steps)}"


@dataclass(frozen=True)
class Scenario:
    seed: int
    handle: str
    """With `pool`, each prompt has a conversation of its own. The others keep one going."""
    loop: str
    features: tuple[str, ...]
    prompts: tuple[Prompt, ...]
    replies_in_budget: int
    """How many replies the budget pays for, if that is among the features."""
    backend: str = "claude"

    def __str__(self):
        features = [
            f"budget of {self.replies_in_budget} replies" if name == "budget" else name
            for name in self.features
        ]
        title = f"Seed {self.seed}: {self.handle} on {self.loop}, with {', '.join(features)}"
        if self.backend != "claude":
            title += f" ({self.backend})"
        return "\n  ".join([title, *map(str, self.prompts)])
