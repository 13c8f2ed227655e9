"""Every compiler, optimisation and processor gives the bits that Python's build gives."""

import platform

import pytest

from adamant_ml._core import lib
from tests.native.answers import assert_same_answers, expected_answers
from tests.native.models import cases, fitted
from tests.native.toolchain import ARM, CLANG, GCC, PROGRAMS, attempt, run

slow = pytest.mark.slow


def test_the_cases_take_every_path():
    sources = expected_answers(cases(40)[0])[:, 1]
    assert (sources[:24] == lib.ADAMANT_KNOWN).all()
    assert set(sources[24:]) >= {lib.ADAMANT_UNKNOWN, lib.ADAMANT_OUT_OF_RANGE}


@pytest.mark.parametrize(
    "command",
    [
        GCC,
        pytest.param(("gcc", "-O0"), marks=slow),
        pytest.param(("gcc", "-O3", "-march=native"), marks=slow),
        pytest.param(CLANG, marks=slow),
        pytest.param(("clang", "-O3", "-march=native", "-funsafe-math-optimizations"), marks=slow),
    ],
    ids=" ".join,
)
def test_compilers_and_optimisations(build, command, tmp_path):
    assert_same_answers(tmp_path, build(*command).program("answer.c"))


@slow
@pytest.mark.parametrize(("compiler", "emulator"), ARM)
def test_arm_under_qemu(build, compiler, emulator, tmp_path):
    assert_same_answers(tmp_path, emulator, build(compiler, "-O2").program("answer.c", "-static"))


@slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")
@pytest.mark.parametrize("processor", ["core2duo", "Haswell"])
def test_a_plain_build_runs_on_older_x86_processors(build, processor, tmp_path):
    program = build(*GCC).program("answer.c")
    assert_same_answers(tmp_path, "qemu-x86_64", "-cpu", processor, program, tried=cases(40)[:8])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_inexact_floating_point_is_refused(compiler, flag, tmp_path):
    fitted().export_c(tmp_path, "link")
    for source in ("link.c", "adamant_select.c", "adamant_kernels_baseline_float.c", "adamant_monitor.c"):
        assert (
            "compile its files with -fno-fast-math" in attempt(compiler, flag, "-E", tmp_path / source).stderr
        )


def test_a_cpp_compiler_is_told_what_to_do(tmp_path):
    source = fitted().export_c(tmp_path, "link").with_suffix(".c")
    assert "compile them with a C compiler" in attempt("g++", "-E", source).stderr


def test_a_program_may_use_fast_math_around_the_core(build, tmp_path):
    """Its start-up code makes the processor take denormal numbers for zero."""
    exact = build(*GCC)
    program = tmp_path / "answer"
    run(
        "gcc",
        "-O2",
        "-ffast-math",
        f"-I{exact.folder}",
        PROGRAMS / "answer.c",
        *exact.objects,
        "-lm",
        "-o",
        program,
    )
    assert_same_answers(tmp_path, program)
