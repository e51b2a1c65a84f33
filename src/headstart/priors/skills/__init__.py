"""Macros and options: actions that last several steps."""
