from math import nan

import pytest

from ion_tui.display.charts import bar_chart, line_chart


def test_bars_are_in_order_and_in_proportion():
    lines = bar_chart({"[a]": 40, "b": 20, "c": nan, "d": 0}, width=49).plain.splitlines()
    assert [line.split()[0] for line in lines] == ["[a]", "b", "d"]
    assert [line.count("█") for line in lines] == [42, 21, 0]


def test_labels_stay_whole_or_show_their_end_and_never_touch():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert name in bar_chart({name: 3}, width=70).plain
    narrow = bar_chart({name: 3}, width=24, title="A title that is wider than the chart").plain
    assert "wider than the chart" in narrow and "…135M-Instruct █" in narrow
    sizes = [1024, 1100, 1200, 16_384, 20_000, 131_072]
    chart = line_chart({"": [(size, 1 / size) for size in sizes]}, width=40, height=8, log_x=True)
    assert chart.plain.splitlines()[-1].split() == ["1.2k", "20k", "131k"]


def test_a_line_chart_fits_its_box_and_names_its_series():
    series = {"ion": [(8000, 1.1), (32000, 0.9)], "bpe": [(8000, 1.5), (16000, nan)]}
    lines = line_chart(series, width=50, height=12, title="Sizes", log_x=True).plain.splitlines()
    assert (len(lines), max(map(len, lines))) == (12, 50)
    assert lines[-2].split() == ["8k", "32k"]
    assert lines[-1].split() == ["●", "ion", "■", "bpe"]


@pytest.mark.parametrize("size", [0, 3, 30])
def test_degenerate_data_and_sizes_still_draw(size):
    assert "Nothing" in line_chart({"a": []}, width=size, height=size).plain
    assert "Nothing" in bar_chart({}, width=size).plain
    assert line_chart({"a": [(1, 1)]}, width=size, height=size).plain
    assert bar_chart({"a": 0}, width=size).plain
