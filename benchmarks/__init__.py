"""remblai beside its rivals. Each module here with a ``rows()`` generator is one area."""
