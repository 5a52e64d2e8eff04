import pandas as pd
import pytest

import bayesbin as bb


@pytest.mark.parametrize("corner", [0, 2])
def test_cells_merged_downward_hold_for_each_of_their_rows(tmp_path, titanic, corner):
    table = titanic.groupby(["sex", "passenger_class"]).survived.agg(y="sum", n="size")
    table.to_excel(tmp_path / "merged.xlsx", startrow=corner, startcol=corner)
    got = bb.read_data(tmp_path / "merged.xlsx", formula="y ~ sex")
    pd.testing.assert_frame_equal(got, table.reset_index(), check_dtype=False)
