"""The RPC mode of pi, which pig speaks too."""
