import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import sns_fast
from sns_cli.main import main
from tests.support.signals import SMALL, small_library

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_configure():
    # Nothing that a test starts may look for credentials, or reach past loopback.
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "FSSPEC_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="DUMMYACCESSKEY",
        AWS_SECRET_ACCESS_KEY="dummy-secret-key",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        NO_PROXY="127.0.0.1",
        # The tests already fill every core, where torch's and BLAS's own threads would only spin.
        OMP_NUM_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
    )


@pytest.fixture(scope="session")
def library_store(tmp_path_factory, library):
    path = tmp_path_factory.mktemp("library") / "library.zarr"
    sns_fast.normalize(library, path)
    return path


@pytest.fixture(scope="session")
def data():
    default = Path(__file__).parents[2] / "shared" / "data"
    path = Path(os.environ.get("SNS_FAST_TEST_DATA", default))
    if not path.is_dir():
        pytest.skip(f"no real recordings at {path}; set SNS_FAST_TEST_DATA")
    return path


@pytest.fixture(scope="session")
def real_library(data):
    return sns_fast.normalize([data / "bench", data / "plaid-currents"])


@pytest.fixture(scope="session")
def library():
    return small_library()


@pytest.fixture
def store(tmp_path, library):
    """A finished store of 100, 10 and 10 simulated examples, 16 to a shard."""
    sns_fast.generate(tmp_path / "store.zarr", library, config=SMALL)
    return tmp_path / "store.zarr"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in `tmp_path`, checks its status, and returns its JSON or its text."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, command=main):
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return (
            json.loads(result.stdout) if "--json" in arguments and result.stdout else result.output
        )

    return run


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    out = tmp_path_factory.mktemp("power") / "simulated.zarr"
    sns_fast.import_power("simulated", out, config={"days": 30})
    return out
