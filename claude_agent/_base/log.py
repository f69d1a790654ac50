"""The one logger."""

import logging

log = logging.getLogger("claude_agent")
