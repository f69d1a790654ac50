"""What a person can say to a pending call."""

from .._base.exports import public
from .._base.fields import JsonMapping
from .._base.models import Given


@public
class Approve(Given):
    """Run the call, as it was made or with `updated_input` in place of its whole input."""

    updated_input: JsonMapping | None = None


@public
class Reject(Given):
    """Do not run the call. The model reads the reason, and goes on."""

    reason: str

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason=reason)


@public
class Respond(Given):
    """Do not run the call, and give the model this text in place of its result."""

    text: str

    def __init__(self, text: str) -> None:
        super().__init__(text=text)


Decision = Approve | Reject | Respond
