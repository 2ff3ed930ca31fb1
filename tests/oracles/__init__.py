"""Slow, obvious versions of what the library computes. They share no code with it."""
