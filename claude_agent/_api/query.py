"""`query()`: one prompt, with a CLI process to itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, overload

from .._options.options import Options
from .._process.transport import Transport
from .._session.turn import TurnState
from .._types.prompts import Prompt
from .._types.result import OutputT
from .assemble import Plan
from .turn import Turn, sole_turn

if TYPE_CHECKING:
    from typing_extensions import TypeForm


@overload
def query(
    prompt: Prompt,
    options: Options | None = None,
    *,
    output_type: TypeForm[OutputT],
    transport: Transport | None = None,
    context: Any = None,
) -> Turn[OutputT]: ...
@overload
def query(
    prompt: Prompt,
    options: Options | None = None,
    *,
    output_type: None = None,
    transport: Transport | None = None,
    context: Any = None,
) -> Turn[Any]: ...
def query(
    prompt: Prompt,
    options: Options | None = None,
    *,
    output_type: Any = None,
    transport: Transport | None = None,
    context: Any = None,
) -> Turn[Any]:
    """Ask the agent one thing. The CLI starts when the turn is first used.

    It ends with the turn, and also when the turn is closed or dropped, or its reader is
    cancelled. `output_type` is any type that pydantic can validate; see `result.output`.
    `context` reaches this prompt's tools, hooks and `can_use_tool`, and never the model.
    """
    return sole_turn(Plan(options, output_type, transport), TurnState(prompt, context=context))
