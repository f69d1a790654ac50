"""`Skill`: instructions, defined in code, that the model loads when it needs them."""

from typing import Annotated

from pydantic import Field

from .._base.fields import Word
from .._base.json import dumps
from .._base.models import Given
from .._rules.names import ToolRules


class Skill(Given):
    """A skill for `Options.skills`. The model sees `description`, and loads `prompt` by choice.

    `prompt` is the body of a `SKILL.md`, and as trusted as your code: the CLI fills in
    `$ARGUMENTS`, and acts on its syntax for files and shell commands.
    """

    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,63}$")]
    description: Word
    prompt: Word
    allowed_tools: ToolRules = ()
    """Names or rules that run without asking, once the skill is loaded."""

    def _to_markdown(self) -> str:
        fields = {"description": self.description, "allowed-tools": self.allowed_tools}
        # JSON is YAML. Three dashes would end the front matter, even within a string.
        front = "".join(f"{name}: {dumps(value)}\n" for name, value in fields.items() if value)
        front = front.replace("---", r"\u002d\u002d\u002d")
        return f"---\n{front}---\n{self.prompt}\n"
