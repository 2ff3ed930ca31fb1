"""Errors, input checks, array namespaces, compilation, threads and progress."""
