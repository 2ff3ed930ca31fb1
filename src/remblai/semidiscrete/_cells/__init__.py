"""Compiled construction of power cells: a box, clipped by one plane for each rival site.

Everything has three coordinates; in the plane the third is zero.
"""
