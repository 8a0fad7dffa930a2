"""Datasets, suites and adapters on disk."""
