"""Bytes, and the life of a process. Nothing here knows what the bytes mean."""
