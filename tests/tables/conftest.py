from pathlib import Path

import pytest


@pytest.fixture
def shared():
    """The folder of real files that may lie beside the checkout."""
    folder = Path(__file__).parents[3] / "shared"
    if not (folder / "messy").is_dir():
        pytest.skip("there is no shared folder beside the checkout")
    return folder
