from functools import partial

import pytest

from tests.support.writing import by_load, by_script


@pytest.fixture(params=[by_load, by_script])
def write(request, launch):
    """Write CSV text to the table t of a database: once by a load, and once by a script."""
    return partial(request.param, launch)


@pytest.fixture(params=["mariadb", "mysql"])
def any_mysql(request):
    return request.getfixturevalue(request.param)
