"""The acpmux hub."""

__version__ = "0.1.0"
