import pytest

from tests.records.market import Market


@pytest.fixture
def market(serve, product):
    return Market(serve, product)
