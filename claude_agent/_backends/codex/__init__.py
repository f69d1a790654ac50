"""OpenAI's Codex, through `codex app-server`.

Codex is spoken to on two channels. JSON-RPC on its pipes runs a *thread*, which is its word for a
session. And it calls the loopback endpoint as an MCP client, both for the tools in this process
and for its hooks, which make it wait before each tool call and each request to the model.

Read in this order:

    backend.py       takes prompts, controls and answers from the session
    conversation.py  sorts the frames from Codex
    opening.py       the handshake, with the proof that the hooks are in place
    turns.py         from a prompt to its result
    hooks.py         the hooks, and how they are kept in step with the pipe
    calls.py         a tool call, from the gate to its result
    servers.py       the MCP servers in this process
"""
