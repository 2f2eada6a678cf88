import pytest

from tests.support.commands import ROOT


@pytest.fixture
def verapdf():
    folder = ROOT / ".tools/verapdf"
    if not folder.exists():
        pytest.skip("veraPDF is missing: `make test` installs it where there is micromamba")
    return folder
