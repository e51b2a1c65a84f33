"""Macro selection by direct search on the transfer objective: the return of lifetimes on source tasks."""
