import pickle

import pytest

from sweepengine.readers import ReadOptions, find_sources


@pytest.fixture(scope="session")
def read():
    """Read an input through pickled sources, as a worker does, into a dict by series name."""

    def read_series_by_name(data, **options):
        sources = pickle.loads(pickle.dumps(find_sources(data, ReadOptions(**options))))
        all_series = [series for source in sources for series in source.read().series]
        assert all(
            series.values.dtype == float and series.values.ndim == 2 for series in all_series
        )
        by_name = {series.name: series for series in all_series}
        assert len(by_name) == len(all_series)
        return by_name

    return read_series_by_name


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="f.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture(scope="session")
def notes():
    """Return the reader notes of an input as one string."""

    def collect_notes(data, **options):
        sources = find_sources(data, ReadOptions(**options))
        return "\n".join(note for source in sources for note in source.read().notes)

    return collect_notes


@pytest.fixture
def table(write):
    """Write a header, a line for each of `n` rows and a footer. `{v}` is an unordered reading."""

    def write_file(header, line, n=48, footer="", name="f.csv"):
        lines = [line(row).replace("{v}", f"{10 + row * 7 % 11 / 4:.2f}") for row in range(n)]
        return write("\n".join(filter(None, [header, *lines, footer])) + "\n", name)

    return write_file
