"""The values that cross the public API. Nothing here does I/O on a CLI."""
