import pytest

from tests.helpers import write_survey


@pytest.fixture
def survey(tmp_path):
    return write_survey(tmp_path / "survey")
