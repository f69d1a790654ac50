"""Transcripts: reading them, and every operation on past sessions, in files or in a store."""
