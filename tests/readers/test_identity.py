import numpy as np
import pandas as pd
import pytest

from sweepengine.readers import ReadOptions, find_sources


def read_identities(data, **options):
    """Map each series' origin and key to its first value."""
    sources = find_sources(data, ReadOptions(**options))
    result = [((s.origin, x.key), x.values[0, 0]) for s in sources for x in s.read().series]
    assert len(dict(result)) == len(result)
    assert all(origin and key for (origin, key), _ in result)
    return dict(result)


@pytest.mark.parametrize(
    ("before", "after", "options"),
    [
        ("t,a\n1,5\n2,6\n", "t,b,a\n1,7,5\n2,8,6\n", {}),
        ("5.5\n4.5\n", "5.5,7\n4.5,3\n", {}),
        ("id,a\nx,5\nx,6\n", "id,a,b\ny,1,2\nx,5,7\nx,6,8\n", {"id": "id"}),
        ("id,v1,v2\nx,5,6\n", "id,v1,v2\ny,1,2\nx,5,6\n", {"layout": "rows"}),
        (
            "id,a,b\nx,5,1\nx,6,1\n",
            "id,a,b\ny,1,1\nx,5,1\nx,6,1\n",
            {"id": "id", "features": "a,b"},
        ),
    ],
)
def test_a_series_keeps_its_identity_when_its_file_gains_others(write, before, after, options):
    old = read_identities(write(before), **options)
    assert old.items() < read_identities(write(after), **options).items()


def test_a_workbook_or_an_archive_may_gain_a_member(tmp_path):
    result = []
    for names in ("b", "ab"):
        with pd.ExcelWriter(tmp_path / "f.xlsx") as book:
            for name in names:
                pd.DataFrame({"v": [ord(name), 2.5]}).to_excel(book, sheet_name=name, index=False)
        np.savez(tmp_path / "f.npz", **{name: np.full(ord(name), ord(name)) for name in names})
        result.append(read_identities(tmp_path))
    assert result[0].items() < result[1].items()


def test_the_origin_is_the_same_by_any_path(write, tmp_path, monkeypatch):
    path = write("t,a\n1,5\n", "site/f.csv")
    (tmp_path / "link").symlink_to(path.parent)
    monkeypatch.chdir(tmp_path)
    assert (
        read_identities("link")
        == read_identities(path)
        == read_identities(["site/*.csv", "link/f.csv"])
    )
