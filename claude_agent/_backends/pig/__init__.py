"""pig, which speaks pi's RPC."""
