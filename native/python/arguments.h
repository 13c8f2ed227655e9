/* The arguments of a fast entry point. */
#ifndef ADAMANT_PYTHON_ARGUMENTS_H
#define ADAMANT_PYTHON_ARGUMENTS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* Sort positional and named arguments into `parsed`, which holds `most` defaults, null where one is required.
 * Returns -1 with `usage` as a TypeError. */
static inline int parse(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords, const char *const *names,
                        Py_ssize_t most, PyObject **parsed, const char *usage) {
    int valid = count <= most;
    for (Py_ssize_t i = 0; valid && i < count; i++) parsed[i] = arguments[i];
    for (Py_ssize_t i = 0; valid && keywords && i < PyTuple_GET_SIZE(keywords); i++) {
        Py_ssize_t place = count;
        while (place < most && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, i), names[place])) place++;
        if ((valid = place < most)) parsed[place] = arguments[count + i];
    }
    for (Py_ssize_t i = 0; i < most; i++) valid &= parsed[i] != NULL;
    if (valid) return 0;
    PyErr_SetString(PyExc_TypeError, usage);
    return -1;
}

/* The arguments of every call that chooses an option. */
static inline int parse_query(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords, PyObject *parsed[2]) {
    static const char *const names[] = {"environment", "allowed"};
    return parse(arguments, count, keywords, names, 2, parsed, "the arguments are (environment, allowed=None)");
}

#endif
