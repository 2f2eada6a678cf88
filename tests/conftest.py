import pytest
from hypothesis import settings

from tests.support.commands import Product
from tests.support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def serve():
    """Starts a Site, which ends with the test."""
    sites = []

    def start(*arguments, **options):
        sites.append(Site(*arguments, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def product(tmp_path):
    product = Product(tmp_path)
    yield product
    product.close()
