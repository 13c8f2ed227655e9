/* From Python's values to the core's. Only the usual containers are read here. For anything else the model's
 * _as_row makes a list of it, or says what is wrong. */
#include "selector.h"

#include <math.h>
#include <string.h>

#define NEW_CATEGORY (-1.0)

/* These two return 0 where they cannot read the value, and may leave an error set. */
static inline int read_number(PyObject *value, double *reading) {
    if (PyFloat_CheckExact(value)) {
        *reading = PyFloat_AS_DOUBLE(value);
        return 1;
    }
    if (value == Py_None) *reading = NAN;
    else if (PyLong_Check(value)) *reading = PyLong_AsDouble(value);
    else *reading = PyFloat_AsDouble(value);
    return *reading != -1.0 || !PyErr_Occurred();
}

static int read_category(PyObject *codes, PyObject *value, double *reading) {
    PyObject *code = PyDict_GetItemWithError(codes, value);
    if (code) return read_number(code, reading);
    if (PyErr_Occurred()) return 0;
    if (!PyUnicode_Check(value) && !read_number(value, reading)) return 0;
    if (PyUnicode_Check(value) || isfinite(*reading)) *reading = NEW_CATEGORY;
    return 1;
}

static inline int read_feature(QueryObject *self, Py_ssize_t feature, PyObject *value, double *reading) {
    PyObject *codes = self->has_categories ? PyTuple_GET_ITEM(self->codes, feature) : Py_None;
    return codes == Py_None ? read_number(value, reading) : read_category(codes, value, reading);
}

static inline int read_value(QueryObject *self, Py_ssize_t i, PyObject *value, double *readings, PyObject *snapshot) {
    Py_INCREF(value); /* reading it may run code that drops it from its container */
    int read = read_feature(self, i, value, readings + i);
    if (snapshot) PyTuple_SET_ITEM(snapshot, i, value);
    else Py_DECREF(value);
    return read;
}

static int read_sequence(QueryObject *self, PyObject *sequence, double *readings, PyObject *snapshot) {
    Py_ssize_t count = self->model.feature_count, i = 0;
    for (; i < count && PySequence_Fast_GET_SIZE(sequence) == count; i++)
        if (!read_value(self, i, PySequence_Fast_GET_ITEM(sequence, i), readings, snapshot)) return 0;
    return i == count && PySequence_Fast_GET_SIZE(sequence) == count;
}

static int read_dict(QueryObject *self, PyObject *dict, double *readings, PyObject *snapshot) {
    Py_ssize_t position = 0;
    int in_order = 1; /* while the keys are our own interned names in order, walking them beats hashing */
    for (Py_ssize_t i = 0; i < self->model.feature_count; i++) {
        PyObject *name = PyTuple_GET_ITEM(self->names, i), *key, *value;
        in_order = in_order && PyDict_Next(dict, &position, &key, &value) && key == name;
        if (!in_order) value = PyDict_GetItemWithError(dict, name);
        if (!value || !read_value(self, i, value, readings, snapshot)) return 0;
    }
    return 1;
}

static int read_array(QueryObject *self, PyObject *array, double *readings, PyObject *snapshot) {
    Py_buffer view;
    /* A subclass may give its buffer another meaning, as a masked array does. */
    int is_subclass = Py_TYPE(array)->tp_base != &PyBaseObject_Type;
    if (self->has_categories || is_subclass || PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO) < 0) return 0;
    int read = view.ndim == 1 && view.shape[0] == self->model.feature_count &&
               (view.format[0] == 'd' || view.format[0] == 'f') && view.format[1] == '\0';
    for (Py_ssize_t i = 0; read && i < view.shape[0]; i++) {
        const char *item = (const char *)view.buf + i * (view.strides ? view.strides[0] : view.itemsize);
        float narrow;
        if (view.format[0] == 'd') memcpy(readings + i, item, sizeof(double));
        else readings[i] = *(float *)memcpy(&narrow, item, sizeof narrow);
        if (!snapshot) continue;
        PyTuple_SET_ITEM(snapshot, i, PyFloat_FromDouble(readings[i]));
        read = PyTuple_GET_ITEM(snapshot, i) != NULL;
    }
    PyBuffer_Release(&view);
    return read;
}

static int read_container(QueryObject *self, PyObject *environment, double *readings, PyObject **snapshot) {
    PyObject *values = snapshot ? PyTuple_New(self->model.feature_count) : NULL;
    int read = 0;
    if (snapshot && !values) return 0;
    if (PyList_CheckExact(environment) || PyTuple_CheckExact(environment))
        read = read_sequence(self, environment, readings, values);
    else if (PyDict_CheckExact(environment)) read = read_dict(self, environment, readings, values);
    else if (PyObject_CheckBuffer(environment)) read = read_array(self, environment, readings, values);
    if (!read) Py_CLEAR(values);
    if (snapshot) *snapshot = values;
    return read;
}

int adamant_read_environment(QueryObject *self, PyObject *environment, double *readings, PyObject **snapshot) {
    if (!self->options) {
        PyErr_SetString(PyExc_TypeError, "this selector holds no model");
        return -1;
    }
    if (read_container(self, environment, readings, snapshot)) return 0;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return -1;
    PyErr_Clear();
    PyObject *row = PyObject_CallMethod((PyObject *)self, "_as_row", "(O)", environment);
    int read = row && read_container(self, row, readings, snapshot);
    Py_XDECREF(row);
    if (!read && !PyErr_Occurred()) PyErr_SetString(PyExc_TypeError, "_as_row gave no row");
    return read ? 0 : -1;
}

int adamant_read_cell(QueryObject *self, Py_ssize_t feature, PyObject *value, Py_ssize_t row, double *reading) {
    if (read_feature(self, feature, value, reading)) return 0;
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return -1;
    PyErr_Clear();
    PyObject *plain = PyObject_CallMethod((PyObject *)self, "_as_reading", "nOn", feature, value, row);
    int read = plain && read_feature(self, feature, plain, reading);
    Py_XDECREF(plain);
    return read ? 0 : -1;
}

/* Returns 0 unless the list or tuple holds options as they are, and may leave an error set. */
static int read_options(QueryObject *self, PyObject *options, uint64_t *mask) {
    int read = PySequence_Fast_GET_SIZE(options) > 0;
    memset(mask, 0, ADAMANT_MASK_WORDS * sizeof *mask);
    for (Py_ssize_t i = 0; read && i < PySequence_Fast_GET_SIZE(options); i++) {
        PyObject *option = Py_NewRef(PySequence_Fast_GET_ITEM(options, i));
        PyObject *number = PyDict_GetItemWithError(self->option_numbers, option);
        size_t bit = number ? PyLong_AsSize_t(number) : SIZE_MAX;
        int is_integer = !PyBool_Check(option) && PyIndex_Check(option); /* True equals 1 */
        read = bit < self->model.option_count &&
               (is_integer || !PyLong_CheckExact(PyTuple_GET_ITEM(self->options, bit)));
        Py_DECREF(option);
        if (read) mask[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return read;
}

int adamant_read_allowed(QueryObject *self, PyObject *allowed, uint64_t *mask) {
    PyObject *given = PyUnicode_Check(allowed) ? NULL : PySequence_Fast(allowed, "");
    int read = given && read_options(self, given, mask);
    if (!read && (!PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_TypeError))) {
        PyErr_Clear();
        PyObject *options = PyObject_CallMethod((PyObject *)self, "_as_options", "(O)", given ? given : allowed);
        read = options && read_options(self, options, mask);
        Py_XDECREF(options);
    }
    Py_XDECREF(given);
    return read ? 0 : -1;
}
