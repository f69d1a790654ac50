"""The release of the official SDK that this layer mirrors."""

__version__ = "0.2.205"
