"""What the backend tells the model, and has to know again in a transcript."""

from ..._rules.names import OUTPUT_TOOL

NUDGE = f"You have not given your answer yet. Call the {OUTPUT_TOOL} tool now."
STOP_FEEDBACK = "Stop hook feedback:"
WAITS = "This call needs a person's approval, and has not run"
