import sys

import numpy as np
import pytest
from numba.core import errors

from headstart.jit import can_compile, entry_point, part


@part
class Accumulator:
    history: np.ndarray
    total: float = 0
    call_count: int = 0

    @property
    def doubled_count(self):
        return 2 * self.call_count

    def add_amount(self, amount, repeat_count=1):
        for _ in range(repeat_count):
            self.total += amount
            self.history[self.call_count] = self.total
            self.call_count += 1


@part
class AccumulatorPair:
    members: tuple


def create_accumulator():
    return Accumulator(np.zeros(8))


@entry_point
def add_halves(accumulator, should_raise):
    accumulator.add_amount(0.5, repeat_count=3)
    if should_raise:
        raise ValueError("should_raise is true")
    return accumulator.doubled_count


@entry_point
def increment_members(pair):
    for member in pair.members:
        member.add_amount(1.0)


@entry_point
def rebind_history(accumulator):
    accumulator.history = np.ones(3)


def test_float_field_initialized_with_integer_stays_float():
    accumulator = create_accumulator()
    assert add_halves(accumulator, should_raise=False) == 6
    assert accumulator.total == 1.5
    assert accumulator.call_count == 3
    assert accumulator.history[:3].tolist() == [0.5, 1.0, 1.5]


def test_exception_writes_scalars_back_without_leaking_references():
    accumulator = create_accumulator()
    add_halves(create_accumulator(), False)
    expected_refcount = sys.getrefcount(accumulator.history)
    with pytest.raises(ValueError, match="should_raise is true"):
        add_halves(accumulator, True)
    actual_refcount = sys.getrefcount(accumulator.history)
    assert accumulator.call_count == 3
    assert actual_refcount == expected_refcount


def test_link_only_method_calls_python(capsys):
    @part
    class Printer:
        value: int = 7

        def print_value(self):
            print("value", self.value)

    entry_point(lambda printer: printer.print_value())(Printer())
    assert capsys.readouterr().out == "value 7\n"


def test_entry_point_updates_parts_in_tuple():
    pair = AccumulatorPair((create_accumulator(), create_accumulator()))
    increment_members(pair)
    assert [member.total for member in pair.members] == [1.0, 1.0]


def test_entry_point_rejects_part_with_two_owners():
    accumulator = create_accumulator()
    with pytest.raises(ValueError, match="two owners"):
        increment_members(AccumulatorPair((accumulator, accumulator)))


def test_compiler_rejects_rebinding_array_field():
    with pytest.raises(errors.TypingError, match="change it in place"):
        rebind_history(create_accumulator())


def test_undecorated_subclass_runs_its_overrides_uncompiled():
    class DoublingAccumulator(Accumulator):
        def add_amount(self, amount, repeat_count=1):
            super().add_amount(2 * amount, repeat_count)

    accumulator = DoublingAccumulator(np.zeros(8))
    assert can_compile(create_accumulator())
    assert not can_compile(accumulator)
    add_halves(accumulator, False)
    assert accumulator.total == 3.0
