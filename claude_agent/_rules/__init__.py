"""The names of tools, and what a rule about them matches."""
