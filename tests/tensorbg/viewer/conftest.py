import shutil

import pytest

from viewing import write_day


@pytest.fixture(scope="session")
def made_days(tmp_path_factory):
    """The footage of 1 March is deleted, 2 March was not recorded, 3 March is unfinished, and 4 March is whole."""
    root = tmp_path_factory.mktemp("viewed")
    write_day(root, 1)[0].unlink()
    write_day(root, 3, (9, 10), finished=False)
    write_day(root, 4, (8, 23))
    return root / "results"


@pytest.fixture
def days(made_days, tmp_path):
    """A copy of those results, beside which a test may save marks and drawings."""
    return shutil.copytree(made_days, tmp_path / "results")
