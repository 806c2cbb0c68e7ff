"""The runner: the parent of one agent or task, which records how it ended.

One starts for every job and stays for its life, so this package imports only modules written in C:
`posix` for `os`, `_signal` for `signal`. It is fully imported before the command starts, since an
upgrade may replace it at any time. docs/process-files.md describes its files.
"""
