import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real and public sample files, which are not part of the project."""
    folder = os.environ.get("REMBLAI_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set REMBLAI_DATA to the folder of sample data to run this test")
    return Path(folder)
