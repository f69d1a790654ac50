"""`Chats`: conversations that any of several workers can serve. The workers share only a store.

A chat in the store
-------------------
A chat is one small *state* and a log of events. The state has the prompts that wait, the turn that
is running, the requests that are open, and the name of the owner. Anyone may change it, in just
one way: read it, edit it, and write it back on condition that its *revision* is still the one that
was read. The store announces each write to all workers.

Who owns a chat
---------------
Nobody, as long as it has no CLI. A chat that has a prompt and no owner is *waiting*, and the first
worker with room to write a name of its own into the state becomes the *owner*. The owner runs the
CLI, takes the prompts in order, and alone adds events while a turn runs. It stays the owner while
the CLI is idle, so that the next prompt finds it warm, and lets go after `max_idle` seconds, or
when the room is needed, or when its worker closes.

How commands reach the owner
----------------------------
They are not sent. `send`, `answer`, `steer`, `interrupt` and `delete` each edit the state, on
whatever worker they are called. So a full queue or a second answer is refused there and then, and
what was accepted is as safe as the store is. The owner reads the state when a write is announced.
It also reads it whenever a write of its own is refused, so a lost announcement only causes a delay.

There is one shortcut. If the owner is idle, and on the worker where `send` is called, the write
that stores the prompt also begins its turn.

When the owner dies or stalls
-----------------------------
The owner sets the chat's timer to 8 s, every 2 s. All workers look for timers that have run out,
by the store's clock. One that finds such a chat takes three steps:

1. It takes the lease of the chat's session. From then on the old owner's session cannot add to the
   transcript, and lets its CLI start no tool call or model request. See `_records/lease.py`.
2. It writes its own name as the owner. That changes the revision, and events are added only on
   condition of the revision. So the old owner, should it wake, can add none: it reads the state,
   finds another's name, and ends its CLI.
3. It ends the cut turn with an error event, and lets go. The chat waits again if it has prompts.

A prompt leaves the queue in the same write that adds its `turn_started`, before any CLI sees it.
So a turn is never run twice, and nor is a tool that was approved in it. The price is that a turn
which was cut is not tried again.

The files, in an order to read them in
--------------------------------------
values.py     what callers are given
state.py      the state, and each edit of it
link.py       reading and changing one chat in the store
chats.py      the public methods
following.py  reading events as they come
bubbles.py    events as a history
worker.py     which chats this worker owns, and taking over from a dead one
owner.py      one chat and its CLI
turn.py       one turn: its events go to the store, and commands come from there
answers.py    requests that wait for a person
settings.py   the arguments of `Chats`, and the options of a chat's CLI
"""
