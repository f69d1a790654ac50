"""A seeded property test of the promises, on the real CLI.

A seed gives a scenario: some features, some prompts, and what goes wrong with each. It is played
through the public API against a scripted model, all that can be seen from outside is recorded,
and each rule is then checked against that record. Read the files in this order:

    scenario.py       a scenario as plain data
    backends.py       what it can be played on
    features.py       what a scenario may turn on
    steps.py          what the model may do on its way to an answer
    mishaps.py        what may go wrong in a turn, and what may happen between turns
    draw.py           from a seed to a scenario
    record.py         what was seen
    holds.py          how a turn is kept waiting for its mishap
    model.py          the scripted model
    app.py            the program under test: its tools, hooks and callback
    play.py           its users
    shared_client.py  the `Client` that they share
    shared_chat.py    or the chat, on two workers
    machine.py        the processes that are killed, and the files that are read at the end
    checks.py         the rules
    run.py            one seed, or thousands

Nothing here depends on speed. A mishap strikes while the model or a callback is held at a known
point, and the checks compare the order of events, never their times.
"""
