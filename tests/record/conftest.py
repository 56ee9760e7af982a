import pytest

from tests.record.helpers import need_namespace
from tests.record.origin import origin


@pytest.fixture(autouse=True)
def namespaces():
    need_namespace()


@pytest.fixture
def tls(tmp_path):
    with origin(tmp_path) as running:
        yield running


@pytest.fixture
def plain():
    with origin() as running:
        yield running
