"""Past each stated limit comes an error that names it, in a process that could not hold the whole job."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on a process's data")

SET_UP = """
import json, resource
import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

def sparse_file(size):
    with open("huge", "wb") as file:
        file.truncate(size)
    return "huge"

def written(text):
    with open("text", "w") as file:
        file.write(text)
    return "text"

def table(environments, options=2, features=1):
    columns = {f"x{number}": np.arange(max(environments, options)) for number in range(features)}
    return columns | {"option": columns["x0"] % options, "cost": np.ones(len(columns["x0"]))}

LIBSVM = "svm_type c_svc\\nkernel_type linear\\nnr_class 2\\n"
LIBSVM += "label 0 1\\nrho 0\\ntotal_sv 1\\nnr_sv 1 0\\nSV\\n"
FANN = "FANN_FLO_2.1\\nnum_layers=2\\n"
held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (held + 2**29,) * 2)
"""

PAST = {
    "am.Selector.load(sparse_file(2**31 + 1))": "2,147,483,648",
    "am.Measurements.read_csv(sparse_file(2**31 + 1))": "2,147,483,648",
    "am.Measurements.read_csv(written(('x,' * 20_000 + 'option,cost\\n') + '1,' * 20_000 + 'a,1'))": "16,384",
    "am.Measurements(table(2, features=1025))": "1,024",
    "am.Measurements(table(2, options=513), features=['x0'])": "512",
    "am.Measurements(table(1_000_000, options=500), features=['x0'])": "50,000,000",
    "am.Selector.from_libsvm(sparse_file(2**30 + 1))": "1,073,741,824",
    "am.Selector.from_libsvm(written(LIBSVM + '1 2000000000:1\\n'))": "1,024",
    "am.Selector.from_fann(written(FANN + 'layer_sizes=2000000000 3\\n'))": "4,096",
    "am.Selector.from_sklearn(SVC(kernel='poly', degree=33).fit([[0], [0.5]], [0, 1]))": "32",
    "am.Selector.from_sklearn(MLPClassifier(5000).partial_fit([[0]], [0], classes=[0, 1]))": "4,096",
    "am.DriftMonitor.load(sparse_file(2**20 + 1))": "1,048,576",
    "am.DriftEnsemble.load(sparse_file(2**32 + 1))": "4,294,967,296",
    "am.DriftEnsemble().learn_one(np.zeros(1_000_000), 0)": "4,096",
    "am.DriftEnsemble().partial_fit(np.zeros((100_000, 1)), np.arange(100_000))": "1,024",
    "am.DriftEnsemble(['bayes'] * 257)": "256",
    "am.DriftEnsemble(max_delay=10**9)": "100,000",
    "am.DriftEnsemble.paper(windows=[10**9], strategies=[(1, 3)])": "65,000",
    "am.AdaptiveSelector.load(sparse_file(2**33))": "4,328,521,728",
}


def test_inputs_past_each_limit_are_refused_under_a_memory_cap(run):
    refusing = f"""
errors = []
for statement in {list(PAST)!r}:
    try:
        errors.append(repr(eval(statement)))
    except (am.AdamantError, MemoryError) as error:
        errors.append(repr(error))
print(json.dumps(errors))
"""
    errors = dict(zip(PAST, json.loads(run(SET_UP + refusing).splitlines()[-1]), strict=True))
    assert {statement: error for statement, error in errors.items() if PAST[statement] not in error} == {}
