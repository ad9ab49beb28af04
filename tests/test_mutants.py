from pathlib import Path

from mutants.faults import FAULTS, TESTS

ROOT = Path(__file__).parents[1]


def test_each_planted_fault_still_has_its_place_and_its_tests():
    for fault in FAULTS:
        source = (ROOT / fault.path).read_text()
        planted = fault.planted_in(source)
        compile(planted, fault.path, "exec")
        assert sum(map(str.__ne__, source.splitlines(), planted.splitlines())) == 1, fault
        assert all((ROOT / path).is_file() for path in TESTS[fault.area])
