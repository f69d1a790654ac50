"""Get a validated object. The model's first answer fails a validator, so it is asked again."""

from datetime import date
from typing import Self

import anyio
from pydantic import BaseModel, model_validator

from claude_agent import query
from claude_agent.testing import ScriptedModel, ToolCall


class Stay(BaseModel):
    arrive: date
    leave: date

    @model_validator(mode="after")
    def in_order(self) -> Self:
        if self.leave <= self.arrive:
            raise ValueError("leave must be after arrive")
        return self


async def main() -> None:
    script = [
        ToolCall("StructuredOutput", {"arrive": "2026-12-30", "leave": "2026-01-02"}),
        ToolCall("StructuredOutput", {"arrive": "2026-12-30", "leave": "2027-01-02"}),
    ]
    with ScriptedModel(script) as model:
        prompt = "A room from 30 December to 2 January, please."
        result = await query(prompt, model.options(), output_type=Stay).result()
        print("The model was told:", model.requests[1].tool_results[0].text)
        print("Nights:", (result.output.leave - result.output.arrive).days)


anyio.run(main)
