import pytest

from lazyt.ir.symbolic import Tape, greatest, least


def tape_of(*numbers):
    tape = Tape(numbers)
    return tape, *map(tape.symbol, numbers)


def test_arithmetic_is_replayed_on_other_numbers():
    tape, a, b = tape_of(6, 4)
    bind = tape.binder([a * b + 1, a // b, 20 % a, 3 - b, least(a, b), greatest(a, 9), 7])
    assert bind((6, 4)) == (25, 1, 2, -1, 4, 9, 7)
    assert bind((11, 30)) == (331, 0, 9, -27, 11, 11, 7)


def test_a_comparison_guards_its_outcome_either_way():
    tape, a, b = tape_of(6, 4)
    assert a > b
    assert a % b != 0
    bind = tape.binder([a])
    assert [bind(numbers) for numbers in [(9, 2), (2, 9), (8, 2)]] == [(9,), None, None]


def test_numbers_that_shared_a_symbol_must_stay_equal_but_others_may_meet():
    tape, a, b, c = tape_of(5, 5, 7)
    assert a is b
    bind = tape.binder([b, c])
    assert [bind(numbers) for numbers in [(3, 3, 3), (3, 4, 7)]] == [(3, 3), None]


def test_a_symbol_cannot_become_an_int_unnoticed():
    _, a = tape_of(5)
    with pytest.raises(TypeError):
        range(a)
