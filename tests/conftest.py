import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos and label files, which the repository does not hold."""
    folder = os.environ.get("TAGMEND_TEST_DATA")
    if not folder:
        pytest.skip("set TAGMEND_TEST_DATA to the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAGMEND_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
