"""Integrations with external services and libraries."""
