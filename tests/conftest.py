"""Settings and fixtures for every test."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "nearfar",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("nearfar")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps compiled models out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


class DataFolder:
    """`folder / "name"` is a path, and skips the test where that dataset is not at hand."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)

    def __truediv__(self, name: str) -> Path:
        dataset = Path(name).parts[0]
        if not (self._path / dataset).is_dir():
            pytest.skip(f"NEARFAR_DATA holds no {dataset}")
        return self._path / name


@pytest.fixture(scope="session")
def real_data() -> DataFolder:
    """The folder that holds ShanghaiTech. A test that asks for it is skipped where there is none."""
    folder = os.environ.get("NEARFAR_DATA")
    if not folder:
        pytest.skip("set NEARFAR_DATA to a folder that holds ShanghaiTech")
    return DataFolder(folder)


@pytest.fixture
def in_tmp_path(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Work in an empty folder, so that paths can be typed as a user types them."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
