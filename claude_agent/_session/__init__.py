"""One conversation with a CLI. It names no CLI and no feature.

A *turn* is a caller's prompt and all that answers it, and an *exchange* is one prompt on the wire.
The backend *reports* what the CLI says. The CLI sends us *requests*, and we send it *controls*.
A caller *stops* a turn, which *halts* its exchange by sending the CLI an *interrupt*. A session
that *fails* ends all its turns with an error. docs/architecture.md has the other words.

Read the files in this order:

session.py      the owner task: opens, serves and closes. Handles talk to this.
opening.py      lets each feature change the options, and sums up what the CLI must do
launcher.py     starts a process whose launch suits its version (versions.py)
connection.py   one process: its reader, its writer, and our controls that await a reply
turn.py         the state of one turn
queue.py        runs the turns one at a time
exchange.py     one prompt on the wire, from its sending to its result
final_text.py   the model's whole answer, for the result
dispatch.py     gives each turn the reports that are its own
owners.py       which turn caused a task or a tool call
messages.py     unread messages
narrator.py     turns messages into events, for the log in event_log.py
callbacks.py    answers the CLI's requests, through the next four
gate.py         whether a tool may run, and whether the model may be asked
user_hooks.py   runs the user's hooks
permissions.py  `can_use_tool` and `on_question`
servers.py      the MCP servers in this process
changes.py      what was changed in mid-session, for the next process
"""
