"""The readers, on files as people save them and on damaged ones. These need neither FANN nor libsvm."""

import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adamant_ml import AdamantError, Selector
from tests.importers.samples import FANN, LIBSVM, SAMPLES, answers_or_is_refused, opened

SAVINGS = {
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "a byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "decimal commas": lambda text: re.sub(r"(?<!FLO_2)\.", ",", text),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last line end": str.rstrip,
    "tabs": lambda text: text.replace(" ", "\t"),
    "capitals": str.upper,
}
NUMBERS = [*range(-1, 20), 0.5, 1e308, -1e308, 1e-320, 4096, 2**31, 1e19, "nan", "inf"]
KERNELS = ["polynomial\ndegree 32\ncoef0 1e30", "linear", "sigmoid\ncoef0 0"]
WORDS = st.sampled_from([*map(str, NUMBERS), *KERNELS, *":()=,yé \n\0", "SV", ""])


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_as_saved_gives_the_same_model(tmp_path, kind, saving):
    text = SAMPLES[kind]
    assert opened(kind, SAVINGS[saving](text), tmp_path).content == opened(kind, text, tmp_path).content


def test_fann_2_0_has_no_scale_block(tmp_path):
    older = re.sub(r"scale_.*\n", "", FANN).replace("2.1", "2.0", 1)
    assert opened("fann", older, tmp_path).content == opened("fann", FANN, tmp_path).content


@pytest.mark.parametrize(
    ("kind", "whole_from"), [("fann", FANN.rindex(")") + 1), ("libsvm", LIBSVM.rindex("-") + 2)]
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, kind, whole_from):
    # Only a cut among the digits of a libsvm model's last number leaves no trace.
    for end in range(whole_from - 1, -1, -3 if kind == "fann" else -1):
        with pytest.raises(AdamantError, match="sample: "):
            opened(kind, SAMPLES[kind][:end], tmp_path)


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("fann", "FANN_FLO_2.1", "FANN_FLO_1.1", "FANN_FLO_1.1"),
        ("fann", "FANN_FLO_2.1", "svm_type c_svc", "not a FANN network"),
        ("fann", "num_layers=3", "num_layers=2000000000", "should have 2,000,000,000"),
        ("fann", "sizes=3 3 3", "sizes=3 2000000000 3", "neurons; the limit"),
        ("fann", "(3, 5,", "(2000000000, 5,", "should be 2,000,000,008"),
        ("fann", "(3, 5,", "(3, 19,", "19 .FANN_LINEAR_PIECE_RECT_LEAKY"),
        ("fann", "(0, 1.5e+00)", "(7, 1.5e+00)", "earlier layer"),
        ("fann", "1.5e+00", "nan", "connections: nan is not a finite number"),
        ("fann", "1.5e+00", "one", "connections: 'one' is not a number"),
        ("fann", "network_type=0", "network_type=2", "network_type 2"),
        ("fann", "network_type=0", "network_type=0\nnetwork_type=1", "twice"),
        ("libsvm", "svm_type c_svc", "1 1:0.5\n1 1:0.7", "not a libsvm model"),
        ("libsvm", "svm_type c_svc", "solver_type L2R_LR", "LIBLINEAR"),
        ("libsvm", "nr_class 3", "nr_class 2000000000", "label has 3 numbers"),
        ("libsvm", "total_sv 4", "total_sv 2000000000", "total_sv is 2,000,000,000"),
        ("libsvm", "nr_sv 1 2", "nr_sv 1 2000000000", "nr_sv adds up to"),
        ("libsvm", "2:0.25", "2000000000:0.25", "2,000,000,000 features"),
        ("libsvm", "2:0.25", "2:0.25 1:1", "vector 2 do not ascend"),
        ("libsvm", "-0.5 1 2", "-0.5 2", "vector 2 should have 2 coefficients"),
        ("libsvm", "-0.5 1 2:0.25", "-0.5:1 2 0.25", "vector 2 should have 2 coefficients"),
        ("libsvm", "label 7 -1", "label 7 7", "different"),
        ("libsvm", "gamma 0.5\n", "", "gamma is missing"),
        ("libsvm", "gamma 0.5", "gamma -1", "gamma is -1"),
        ("range", "x\n", "", "not an svm-scale range file"),
        ("range", "0.5 4", "0.5", "index min max"),
        ("range", "2 -2", "1 -2", "twice"),
        ("range", "2 -2 2", "", "feature 2, which the range file lacks"),
        ("range", "2 -2", "2 -2 2\n2000000000 -2", "2,000,000,000 features"),
    ],
)
def test_damage_is_named_and_no_count_is_trusted(tmp_path, kind, old, new, message):
    opened(kind, SAMPLES[kind], tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(AdamantError, match=message):
            opened(kind, SAMPLES[kind].replace(old, new), tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_small_file_cannot_ask_for_a_huge_matrix(tmp_path):
    head = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 60000\nrho 0\nlabel 0 1\nnr_sv 1 59999\n"
    with pytest.raises(AdamantError, match="61,560,000 numbers; the limit"):
        opened("libsvm", head + "SV\n" + "1 1024:1\n" * 60_000, tmp_path)


@pytest.mark.parametrize("importer", [Selector.from_fann, Selector.from_libsvm])
def test_what_is_no_file_is_named(tmp_path, importer):
    for source, message in [
        (tmp_path / "absent", "absent: cannot read"),
        (tmp_path, "cannot read"),
        (3, "not 3"),
    ]:
        with pytest.raises(AdamantError, match=message):
            importer(source)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SAMPLES)
@settings(max_examples=150)
@given(data=st.data())
def test_any_change_of_words_is_answered_or_refused(tmp_path, kind, data):
    words = re.split(r"([\s:=(),]+)", SAMPLES[kind])
    for place, word in data.draw(st.lists(st.tuples(st.integers(0, len(words) - 1), WORDS), max_size=3)):
        words[place] = word
    answers_or_is_refused(kind, "".join(words), tmp_path)


@pytest.mark.parametrize("kind", SAMPLES)
@given(start=st.integers(0, 700), length=st.integers(0, 50), content=st.binary(max_size=20))
def test_any_change_of_bytes_is_answered_or_refused(tmp_path, kind, start, length, content):
    whole = SAMPLES[kind].encode()
    start %= len(whole)
    answers_or_is_refused(kind, whole[:start] + content + whole[start + length :], tmp_path)
