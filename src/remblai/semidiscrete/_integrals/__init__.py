"""Exact integrals over cells and their facets, compiled: one module for each kind of density.

Each has a function ``integrate(outlines, ..., cells, facets)`` that fills a row of `moments` for
each cell, and each facet's mass.
"""
