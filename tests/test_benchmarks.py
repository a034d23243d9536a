import json

import pytest

from tests.helpers import finish


@pytest.mark.slow
def test_the_main_benchmark_runs_and_both_sides_agree(python, tmp_path):
    out, _ = finish(python("-m", "benchmarks", "--quick", "--json", "result.json"))
    rows = json.loads((tmp_path / "result.json").read_text())["agents"]
    assert {row["agent"] for row in rows} == {"lwr-paper", "lwr-paper-fixed", "tabular", "kfm-paper"}
    assert all(row["agrees"] and row["agent"] in out for row in rows)
