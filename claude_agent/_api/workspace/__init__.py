"""A private copy of a folder, and the way back from it.

Everything in the copy is untrusted, its `.git` above all. So changes are tracked by a second git
folder, which lies beside the copy and which the agent has no reason to touch. It compares the bytes
of files, and knows nothing of either side's commits, index, config or filters.

Only `handle` is async. The rest blocks, and runs in a worker thread. Read in this order:

    handle         `Workspace`
    job            one piece of work in a thread: stopping it, locks, and running git
    record         where each thing is on disk
    opening        making a workspace, with `copying`, `repositories`, `links`,
                   `virtualenvs` and `pack`
    snapshots      what has changed in the copy
    merging        what that means for the original, as it is now
    writing        changing the original, all or nothing
"""
