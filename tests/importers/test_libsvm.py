import shutil
import subprocess

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from adamant_ml import AdamantError, Selector
from benchmarks import peers
from tests.importers.cases import assert_answers, queries, table

svm = pytest.importorskip("libsvm.svm", reason="needs libsvm-official")
svmutil = pytest.importorskip("libsvm.svmutil")
needs_tools = pytest.mark.skipif(not shutil.which("svm-scale"), reason="needs libsvm-tools")


def train(rows, labels, flags=""):
    return svmutil.svm_train(
        list(map(float, labels)), rows if isinstance(rows, list) else rows.tolist(), f"-q {flags}"
    )


def predict(model, rows):
    """By the low-level call, because svmutil's overruns its own buffer on a nu-SVC of several classes."""
    rows = rows if isinstance(rows, list) else rows.tolist()
    return [svm.libsvm.svm_predict(model, svm.gen_svm_nodearray(row)[0]) for row in rows]


def check(model, places, folder, **settings):
    """Both the live model and its file, which rounds the support vectors."""
    svmutil.svm_save_model(str(folder / "svm.model"), model)
    loaded = svmutil.svm_load_model(str(folder / "svm.model"))
    assert_answers(Selector.from_libsvm(model, **settings), places, predict(model, places))
    selector = Selector.from_libsvm(folder / "svm.model", **settings)
    assert_answers(selector, places, predict(loaded, places))
    assert selector.content == Selector.from_libsvm(loaded, **settings).content
    return selector


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("flags", ["-t 0", "-t 1 -r 1", "-t 1 -d 2", "-t 2 -c 10", "-t 3", "-s 1", "-b 1"])
def test_a_model_answers_as_its_source(tmp_path, flags, classes):
    rows, labels = table(classes=classes)
    check(train(rows, labels, flags), queries(rows), tmp_path)


@pytest.mark.parametrize(("units", "flags"), [("unscaled", "-g 1e-4"), ("unscaled", "-t 1 -g 1e-5 -c 0.1")])
def test_unscaled_data(tmp_path, units, flags):
    rows, labels = table(units)
    check(train(rows, labels, flags), queries(rows), tmp_path)


def test_a_live_model_is_not_rounded_as_its_file_is(tmp_path):
    rows, labels = table()
    model = train(rows, labels, "-c 10 -g 1")
    for nodes in model.SV[: model.l]:
        for feature in range(5):
            nodes[feature].value += 1.7e9
    places = queries(rows + 1.7e9)
    saved = check(model, places, tmp_path)
    assert (saved.select_many(places) != predict(model, places)).any()


@pytest.mark.parametrize(("names", "options"), [([-1, 1], (1, -1)), ([30, -2, 7], (30, -2, 7)), ([4], (4,))])
def test_labels_keep_the_sources_order(tmp_path, names, options):
    rows = table()[0]
    model = train(rows, np.resize(names, len(rows)))
    selector = check(model, queries(rows), tmp_path, features=5)
    assert (selector.options, selector.safe_option) == (options, options[0])


def test_a_margin_of_zero_votes_for_the_later_label(tmp_path):
    model = train(np.array([[1.0], [-1.0]]), [5, 3], "-t 0")
    assert check(model, np.array([[0.0], [1e-9], [-1e-9]]), tmp_path).select([0]) == 3


def test_features_that_were_always_zero_still_add_distance(tmp_path):
    rows, labels = table()
    places, model = queries(rows), train(rows.clip(0) * [1, 0, 1, 1, 0], labels, "-c 10 -g 1")
    check(model, places, tmp_path, features=5)
    assert len(Selector.from_libsvm(model).features) == 4
    with pytest.raises(AdamantError, match="features is 3, but the model uses 4"):
        Selector.from_libsvm(model, features=3)


def test_features_counted_from_zero():
    rows, labels = table()
    numbered = [dict(enumerate(row)) for row in rows.tolist()]
    model = train(numbered, labels, "-c 10")
    assert_answers(Selector.from_libsvm(model), rows, predict(model, numbered))


@needs_tools
@pytest.mark.parametrize("scaling", ["", "-l 0 -u 1", "-y 10 13"])
@pytest.mark.parametrize("kernel", "0123")
def test_the_command_line_tools(tmp_path, kernel, scaling):
    rows, labels = table("unscaled")
    places = queries(rows, 1e6)
    rows[:, 1] = 3
    dump_svmlight_file(rows, labels, str(tmp_path / "train"), zero_based=False)
    dump_svmlight_file(places, np.zeros(len(places)), str(tmp_path / "test"), zero_based=False)
    script = f"""
        svm-scale {scaling} -s range train > train.scaled && svm-scale -r range test > test.scaled &&
        svm-train -q -t {kernel} -c 10 train.scaled model && svm-predict -q test.scaled model answers
    """
    subprocess.run(script, shell=True, cwd=tmp_path, check=True, capture_output=True)
    answers = Selector.from_libsvm(tmp_path / "model", tmp_path / "range").select_many(places)
    # svm-scale prints six digits, which can move a row over a boundary that it nearly touches.
    assert np.mean(answers == np.loadtxt(tmp_path / "answers")) > 0.998


@pytest.mark.parametrize(
    ("flags", "message"),
    [("-s 2", "one_class"), ("-s 3", "epsilon_svr"), ("-s 4", "nu_svr"), ("-t 4", "precomputed")],
)
def test_what_is_no_classifier_of_features_is_refused_by_name(tmp_path, flags, message):
    model = train([{0: 1, 1: 1, 2: 0.5}, {0: 2, 1: 0.5, 2: 1}], [0, 1], flags)
    svmutil.svm_save_model(str(tmp_path / "svm.model"), model)
    for source in (model, tmp_path / "svm.model"):
        with pytest.raises(AdamantError, match=message):
            Selector.from_libsvm(source)


def test_an_untrained_model_is_refused():
    with pytest.raises(AdamantError, match="not trained"):
        Selector.from_libsvm(svmutil.svm_model())


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_libsvm_reads_the_benchmarks_files(tmp_path, kernel):
    peer = peers.svm(kernel, "small", tmp_path)
    assert (
        predict(svmutil.svm_load_model(str(peer.path)), peer.rows)
        == peer.estimator.predict(peer.rows).tolist()
    )
