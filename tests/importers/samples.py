"""Small files of each format, and what any bytes must make of a reader."""

import numpy as np

from adamant_ml import AdamantError, Selector

FANN = """FANN_FLO_2.1
num_layers=3
connection_rate=0.900000
network_type=0
layer_sizes=3 3 3
scale_included=1
scale_mean_in=0.500000 -0.250000
scale_deviation_in=2.000000 0.500000
scale_new_min_in=-1.000000 -1.000000
scale_factor_in=1.000000 1.000000
scale_mean_out=0.500000 0.500000
scale_deviation_out=0.500000 0.250000
scale_new_min_out=-1.000000 -1.000000
scale_factor_out=1.000000 1.000000
neurons (num_inputs, activation_function, activation_steepness)=(0, 0, 0.0e+00) (0, 0, 0.0e+00) \
(0, 0, 0.0e+00) (3, 5, 5.0e-01) (2, 4, 5.0e-01) (0, 0, 0.0e+00) (3, 4, 5.0e-01) (3, 4, 5.0e-01) \
(0, 0, 0.0e+00)
connections (connected_to_neuron, weight)=(0, 1.5e+00) (1, -2.5e-01) (2, 1.0e-01) (1, 2.0e+00) (2, 5.0e-01) \
(3, 1.0e+00) (4, -1.0e+00) (5, 2.5e-01) (3, -1.0e+00) (4, 7.5e-01) (5, 0.0e+00)
"""
LIBSVM = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 3
total_sv 4
rho 0.125 -0.25 0.0625
label 7 -1 2
nr_sv 1 2 1
SV
1 0.75 1:0.5 2:-1
-0.5 1 2:0.25
-0.5 0 1:-1 2:1
-0.75 -1 1:-0.5 2:-0.75
"""
RANGE = "x\n-1 1\n1 0.5 4\n2 -2 2\n"
SAMPLES = {"fann": FANN, "scaled fann": FANN, "libsvm": LIBSVM, "range": RANGE}


def opened(kind, content, folder):
    path = folder / "sample"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    if kind == "range":
        (folder / "model").write_text(LIBSVM)
        return Selector.from_libsvm(folder / "model", path)
    if kind == "libsvm":
        return Selector.from_libsvm(path)
    return Selector.from_fann(path, apply_scaling=kind == "scaled fann")


def answers_or_is_refused(kind, content, folder):
    try:
        selector = opened(kind, content, folder)
    except AdamantError as error:
        message = str(error)
    else:
        assert selector.select(np.zeros(len(selector.features))) in selector.options
        return
    assert message.startswith(str(folder))
    assert len(message) < 500
