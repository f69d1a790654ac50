"""One owner task for each conversation: turns, callbacks and the capability gate."""
