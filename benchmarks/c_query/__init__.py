"""The latency of one query in C, beside FANN, libsvm, emlearn and m2cgen."""
