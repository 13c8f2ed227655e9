import pytest

from adamant_ml._core import ffi, lib
from tests.native.models import cases, fitted, named, write_cases
from tests.native.toolchain import run

OK, BUSY = lib.ADAMANT_OK, lib.ADAMANT_ERROR_BUSY


@pytest.fixture
def first():
    return fitted().handle


@pytest.fixture
def refit():
    return fitted("index", "ann").handle


@pytest.fixture
def swap(first):
    swap = ffi.new("adamant_swap *")
    assert lib.adamant_swap_init(swap, first) == OK
    return swap


def current(swap):
    model = lib.adamant_swap_acquire(swap)
    schema = model.schema
    lib.adamant_swap_release(swap, model)
    return schema


def test_a_held_model_stays_until_its_last_release(swap, first, refit):
    held = [lib.adamant_swap_acquire(swap) for _ in range(2)]
    assert lib.adamant_swap_settled(swap) == OK
    assert lib.adamant_swap_publish(swap, refit) == OK
    later = lib.adamant_swap_acquire(swap)
    for model in held:
        assert (lib.adamant_swap_settled(swap), lib.adamant_swap_publish(swap, first)) == (BUSY, BUSY)
        assert (model.schema, current(swap)) == (first.schema, refit.schema)
        lib.adamant_swap_release(swap, model)
    assert lib.adamant_swap_settled(swap) == OK, "a reader of the new model holds nothing back"
    assert lib.adamant_swap_publish(swap, first) == OK
    assert (lib.adamant_swap_settled(swap), later.schema) == (BUSY, refit.schema)


def test_counts_may_wrap(swap, refit):
    swap.entered = swap.left[0] = 2**32 - 2
    held = [lib.adamant_swap_acquire(swap) for _ in range(2)]
    assert lib.adamant_swap_publish(swap, refit) == OK
    for model in held:
        assert lib.adamant_swap_settled(swap) == BUSY
        lib.adamant_swap_release(swap, model)
    assert lib.adamant_swap_settled(swap) == OK


@pytest.mark.parametrize(("features", "options"), [("ba", "xy"), ("ab", "yx"), ("abc", "xy"), ("ab", "xyz")])
def test_another_schema_is_refused(features, options):
    own, other, swap = named("ab", "xy"), named(features, options), ffi.new("adamant_swap *")
    lib.adamant_swap_init(swap, own.handle)
    assert lib.adamant_swap_publish(swap, other.handle) == lib.ADAMANT_ERROR_SCHEMA
    assert current(swap) == own.handle.schema


def test_null_and_unopened_arguments_are_refused(swap, first):
    unopened, decision = ffi.new("adamant_model *"), ffi.new("adamant_decision *")
    for call in (lib.adamant_swap_init, lib.adamant_swap_publish):
        statuses = {call(ffi.NULL, first), call(swap, ffi.NULL), call(swap, unopened)}
        assert statuses == {lib.ADAMANT_ERROR_ARGUMENT}
    for target in (ffi.NULL, swap, ffi.new("adamant_swap *")):
        assert lib.adamant_swap_select(target, ffi.NULL, ffi.NULL, decision) == lib.ADAMANT_ERROR_ARGUMENT
    assert lib.adamant_swap_settled(ffi.NULL) == lib.ADAMANT_ERROR_ARGUMENT
    assert lib.adamant_swap_publish(swap, first) == lib.adamant_swap_settled(swap) == OK


@pytest.mark.slow
def test_thread_sanitizer_sees_no_race(build, tmp_path):
    program = build("clang", "-O1", "-g", "-fsanitize=thread", "-DADAMANT_BASELINE_ONLY").program(
        "swap_threads.c"
    )
    run(program, write_cases(tmp_path / "cases", [case for case in cases(2) if "with costs" in case.name]))
