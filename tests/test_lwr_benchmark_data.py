import numpy as np
import pytest

from benchmarks.regression_data import read, split

LINES = ["a,b,torque1,torque2"] + [f"{i},{2 * i},{3 * i},{4 * i}" for i in range(30)]


def test_a_spreadsheets_file_is_read_up_to_the_target(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(
        "\r\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in LINES), "utf-8-sig"
    )
    data = split(*read(path, ["torque1"]), last=False)
    np.testing.assert_array_equal(data.test_y, 3 * np.arange(4, 30, 5))
    assert data.train_x.shape == (24, 2)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (LINES[1:], "must name every column"),
        ([line.replace(",", ";") for line in LINES], "1 columns"),
        ([*LINES, "1,,3,4"], "row 32, column b"),
        ([*LINES, "1,2,nan,4"], "row 32, column torque1"),
    ],
)
def test_other_files_are_refused_by_cause(lines, cause, tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("\n".join(lines))
    with pytest.raises(SystemExit, match=cause):
        read(path, ["torque1"])
