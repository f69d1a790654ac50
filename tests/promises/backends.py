"""The backends that a scenario can be played on, and what it must know of each."""

from dataclasses import dataclass
from functools import cache

from claude_agent._backends import backend_for
from tests.support.costs import PRICED, PRICED_ON_BOTH


@dataclass(frozen=True)
class Backend:
    model: str
    """It must cost $3 for a million tokens of input."""
    knows_the_price: bool = True
    at_max_tokens: str = "does not ask for the rest"
    names_its_session: bool = False
    """Whether its process for one session can be told from the others, and be killed alone."""
    counts_broken_replies: bool = True
    """Whether a reply whose stream breaks after a whole call is charged to the budget."""


BACKENDS = {
    "claude": Backend(PRICED, at_max_tokens="asks for the rest", names_its_session=True),
    "pi": Backend(PRICED_ON_BOTH),
    "codex": Backend(
        PRICED_ON_BOTH,
        knows_the_price=False,
        at_max_tokens="ends the turn, even in a call",
        counts_broken_replies=False,
    ),
}


@cache
def abilities_of(backend):
    """What a row of a table may name in its `needs`. "can X" means that X is a capability."""
    capabilities = (f"can {name}" for name in backend_for(backend).capabilities_of(None))
    return frozenset([*capabilities, BACKENDS[backend].at_max_tokens])
