"""Numerical tools that know nothing of transport."""
