"""One contract for every real program: a feature has its effect, or is refused by name.

    features.py       each feature, and how a caller asks for it
    program.py        what a test may know of its program, and where programs differ
    marks.py          `@shows`, which says what a test proves, and so which programs it runs on
    test_refusals.py  asks each program for all that it lacks
    table.py          writes the table in docs/backends.md
    test_table.py     fails if that table is stale, or has a "yes" that no test shows

The other files show the effects, from outside: what ran, and what the model was sent. A test may
ask what a program has, and never which program it is. Some programs take seconds to start, so a
test shows as much as it can in one session.
"""
