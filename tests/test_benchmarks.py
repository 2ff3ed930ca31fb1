import numpy as np

from benchmarks import harness


def test_the_ratio_is_against_the_best_rival():
    row = harness.Row("case", 0.25, {"slow": 9.0, "fast": 1.0})
    assert harness.table_line(row) == "| case | 250 ms | slow 9 s, fast 1 s | 4.0× |  |"


def test_an_area_replaces_its_own_section_only():
    document = harness.with_section(harness.with_section("# Title\n", "a", "old"), "b", "kept")
    assert harness.with_section(document, "a", "new") == document.replace("old", "new")


def test_peak_memory_sees_what_the_call_touches():
    baseline, _ = harness.peak_memory(np.sum, 0)
    peak, _ = harness.peak_memory(exec, "import numpy; numpy.ones(10**7)")
    assert 70 < peak - baseline < 90
