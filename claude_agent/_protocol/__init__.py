"""The two seams: what a backend is, and what a feature is. Nothing here does I/O."""
