/* From Python's rows to the ensemble's. Only plain numbers and known categories are read here: read_rows asks its
 * caller about any other cell, and take_plain_row gives up. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <math.h>

#include "ensemble.h"

typedef struct {
    PyObject *columns;    /* [(name,) or (name, category)] */
    PyObject *numbers;    /* {name: column} */
    PyObject *categories; /* {name: {category: column}} */
    PyObject *admit;      /* (name, value, row number) -> (column, reading); or null */
    double *row;
    Py_ssize_t room, number;
} reader;

/* Whether the value is a plain number that a feature can have, or missing. */
static inline int read_number(PyObject *value, double *reading) {
    int overflow = 0;
    if (PyFloat_CheckExact(value)) *reading = PyFloat_AS_DOUBLE(value);
    else if (PyLong_Check(value)) *reading = (double)PyLong_AsLongLongAndOverflow(value, &overflow);
    else if (PyFloat_Check(value)) *reading = PyFloat_AS_DOUBLE(value);
    else if (value == Py_None) *reading = NAN;
    else return 0;
    return !overflow && !isinf(*reading);
}

/* The column of a plain cell, as a borrowed reference, or null. */
static PyObject *find_column(const reader *self, PyObject *name, PyObject *value, double *reading) {
    if (read_number(value, reading)) return PyDict_GetItem(self->numbers, name);
    PyObject *columns = PyUnicode_CheckExact(value) ? PyDict_GetItem(self->categories, name) : NULL;
    *reading = INFINITY;
    return columns ? PyDict_GetItem(columns, value) : NULL;
}

/* Whether a column holds the numbers of this very name. */
static inline int is_column_of(const reader *self, Py_ssize_t column, PyObject *name) {
    if (column >= self->room || column >= PyList_GET_SIZE(self->columns)) return 0;
    PyObject *owner = PyList_GET_ITEM(self->columns, column);
    return PyTuple_GET_SIZE(owner) == 1 && PyTuple_GET_ITEM(owner, 0) == name;
}

static Py_ssize_t look_up_cell(const reader *self, PyObject *name, PyObject *value) {
    double reading;
    Py_ssize_t column = -1;
    Py_INCREF(name); /* reading may run code that drops these from their containers */
    Py_INCREF(value);
    PyObject *known = find_column(self, name, value, &reading);
    if (known) column = PyLong_AsSsize_t(known);
    else if (self->admit) {
        PyObject *answer = PyObject_CallFunction(self->admit, "OOn", name, value, self->number);
        if (answer && !PyArg_ParseTuple(answer, "nd", &column, &reading)) column = -1;
        Py_XDECREF(answer);
    }
    Py_DECREF(name);
    Py_DECREF(value);
    if (column >= 0 && column < self->room) self->row[column] = reading;
    return column;
}

/* The cell's column, or -1 if it is not read. Most rows list features in one order, so a guess saves hashing. */
static inline Py_ssize_t read_cell(const reader *self, PyObject *name, PyObject *value, Py_ssize_t guess) {
    double reading;
    if (!is_column_of(self, guess, name) || !read_number(value, &reading)) return look_up_cell(self, name, value);
    self->row[guess] = reading;
    return guess;
}

static int read_row(const reader *self, PyObject *row, PyObject *names) {
    for (Py_ssize_t column = 0; column < self->room; column++) self->row[column] = NAN;
    Py_ssize_t next = 0;
    if (PyDict_Check(row)) {
        PyObject *name, *value;
        for (Py_ssize_t at = 0; PyDict_Next(row, &at, &name, &value);)
            if (!(next = read_cell(self, name, value, next) + 1)) return 0;
        return 1;
    }
    PyObject *values = PySequence_Fast(row, "a row is a dict or a sequence");
    if (!values) return 0;
    int read = 1;
    for (Py_ssize_t at = 0; read && at < PySequence_Fast_GET_SIZE(values) && at < PyTuple_GET_SIZE(names); at++) {
        next = read_cell(self, PyTuple_GET_ITEM(names, at), PySequence_Fast_GET_ITEM(values, at), next) + 1;
        read = next > 0;
    }
    Py_DECREF(values);
    return read;
}

static PyObject *read_rows(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    enum { ROWS, NAMES, COLUMNS, NUMBERS, CATEGORIES, ADMIT, OUT, ARGUMENTS };
    if (count != ARGUMENTS || !PyList_Check(arguments[ROWS]) || !PyTuple_Check(arguments[NAMES]))
        return PyErr_Format(PyExc_TypeError, "read_rows takes a list of rows, a tuple of names and five more");
    Py_buffer out;
    if (PyObject_GetBuffer(arguments[OUT], &out, PyBUF_CONTIG) < 0) return NULL;
    PyObject *rows = arguments[ROWS];
    reader self = {arguments[COLUMNS], arguments[NUMBERS], arguments[CATEGORIES], arguments[ADMIT], out.buf, 0, 0};
    if (out.ndim == 2 && out.itemsize == sizeof(double) && out.shape[0] >= PyList_GET_SIZE(rows))
        self.room = out.shape[1];
    int read = 1;
    for (; read && self.number < PyList_GET_SIZE(rows); self.number++, self.row += self.room) {
        PyObject *row = Py_NewRef(PyList_GET_ITEM(rows, self.number));
        read = read_row(&self, row, arguments[NAMES]);
        Py_DECREF(row);
    }
    PyBuffer_Release(&out);
    return read ? Py_NewRef(Py_None) : NULL;
}

static PyObject *take_plain_row(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    enum { ROW, LABEL, ADDRESS, ROOM, COLUMNS, NUMBERS, CATEGORIES, ARGUMENTS };
    if (count != ARGUMENTS) return PyErr_Format(PyExc_TypeError, "take_plain_row takes %d arguments", ARGUMENTS);
    double row[ADAMANT_ENSEMBLE_MAX_FEATURES];
    adamant_ensemble *ensemble = PyLong_AsVoidPtr(arguments[ADDRESS]);
    long label = PyLong_AsLong(arguments[LABEL]), room = PyLong_AsLong(arguments[ROOM]);
    reader self = {arguments[COLUMNS], arguments[NUMBERS], arguments[CATEGORIES], NULL, row, room, 0};
    if (PyErr_Occurred()) return NULL;
    if (!PyDict_Check(arguments[ROW]) || !read_row(&self, arguments[ROW], NULL)) Py_RETURN_NONE;
    return PyLong_FromLong(label < 0 ? adamant_ensemble_predict(ensemble, row)
                                     : adamant_ensemble_learn(ensemble, row, (int)label));
}

static PyMethodDef functions[] = {
    {"take_plain_row", (PyCFunction)(void (*)(void))take_plain_row, METH_FASTCALL,
     "take_plain_row(row, label, address, room, columns, numbers, categories)\n--\n\n"
     "Let the ensemble at `address` learn a dict's label, or predict it if `label` is -1, and return its result. "
     "Return None, having done nothing, unless every cell is plain and known."},
    {"read_rows", (PyCFunction)(void (*)(void))read_rows, METH_FASTCALL,
     "read_rows(rows, names, columns, numbers, categories, admit, out)\n--\n\n"
     "Write each row, a dict or values in the order of `names`, to the columns that the float64 array `out` has. "
     "If `out` has too few rows, only read."},
    {0}};

int adamant_add_ensemble(PyObject *module) { return PyModule_AddFunctions(module, functions); }
