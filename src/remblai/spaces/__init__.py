"""Where mass lives. The classes are public as ``remblai.Grid`` and so on."""
