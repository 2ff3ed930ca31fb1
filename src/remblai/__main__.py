"""``python -m remblai`` is the ``remblai`` command."""

from remblai.cli import main

if __name__ == "__main__":
    main()
