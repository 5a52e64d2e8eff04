import pytest
from hypothesis import HealthCheck, settings

import bayesbin as bb

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def wells():
    return bb.load_data("wells")


@pytest.fixture
def titanic():
    return bb.load_data("titanic")
