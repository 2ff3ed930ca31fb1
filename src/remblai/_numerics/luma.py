"""The shares of red, green and blue in a colour's grey (ITU-R BT.709)."""

LUMA = (0.2126, 0.7152, 0.0722)
