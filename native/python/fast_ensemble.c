/* adamant_ml._core.read_rows: from Python's rows to the ensemble's. It reads plain numbers and known categories,
 * and asks the caller about every other cell. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <math.h>

typedef struct {
    PyObject *numbers;    /* {name: column} */
    PyObject *categories; /* {name: {category: column}} */
    PyObject *admit;      /* (name, value, row number) -> (column, reading) */
    double *row;
    Py_ssize_t room, number;
} reader;

/* The column of a plain cell, as a borrowed reference, or null. */
static PyObject *find_column(const reader *self, PyObject *name, PyObject *value, double *reading) {
    if (PyUnicode_CheckExact(value)) {
        PyObject *columns = PyDict_GetItem(self->categories, name);
        *reading = INFINITY;
        return columns ? PyDict_GetItem(columns, value) : NULL;
    }
    int overflow = 0;
    if (PyFloat_Check(value)) *reading = PyFloat_AS_DOUBLE(value);
    else if (PyLong_Check(value)) *reading = (double)PyLong_AsLongLongAndOverflow(value, &overflow);
    else if (value == Py_None) *reading = NAN;
    else return NULL;
    return overflow || isinf(*reading) ? NULL : PyDict_GetItem(self->numbers, name);
}

static int read_cell(const reader *self, PyObject *name, PyObject *value) {
    double reading;
    Py_ssize_t column = -1;
    Py_INCREF(name); /* reading may run code that drops these from their containers */
    Py_INCREF(value);
    PyObject *known = find_column(self, name, value, &reading);
    if (known) column = PyLong_AsSsize_t(known);
    else {
        PyObject *answer = PyObject_CallFunction(self->admit, "OOn", name, value, self->number);
        if (answer && !PyArg_ParseTuple(answer, "nd", &column, &reading)) column = -1;
        Py_XDECREF(answer);
    }
    Py_DECREF(name);
    Py_DECREF(value);
    if (column >= 0 && column < self->room) self->row[column] = reading;
    return column >= 0;
}

static int read_row(const reader *self, PyObject *row, PyObject *names) {
    for (Py_ssize_t column = 0; column < self->room; column++) self->row[column] = NAN;
    int read = 1;
    if (PyDict_Check(row)) {
        PyObject *name, *value;
        for (Py_ssize_t at = 0; read && PyDict_Next(row, &at, &name, &value);) read = read_cell(self, name, value);
        return read;
    }
    PyObject *values = PySequence_Fast(row, "a row is a dict or a sequence");
    if (!values) return 0;
    for (Py_ssize_t at = 0; read && at < PySequence_Fast_GET_SIZE(values) && at < PyTuple_GET_SIZE(names); at++)
        read = read_cell(self, PyTuple_GET_ITEM(names, at), PySequence_Fast_GET_ITEM(values, at));
    Py_DECREF(values);
    return read;
}

static PyObject *read_rows(PyObject *Py_UNUSED(module), PyObject *const *arguments, Py_ssize_t count) {
    enum { ROWS, NAMES, NUMBERS, CATEGORIES, ADMIT, OUT, ARGUMENTS };
    if (count != ARGUMENTS || !PyList_Check(arguments[ROWS]) || !PyTuple_Check(arguments[NAMES]))
        return PyErr_Format(PyExc_TypeError, "read_rows takes a list of rows, a tuple of names and four more");
    Py_buffer out;
    if (PyObject_GetBuffer(arguments[OUT], &out, PyBUF_CONTIG) < 0) return NULL;
    PyObject *rows = arguments[ROWS];
    reader self = {arguments[NUMBERS], arguments[CATEGORIES], arguments[ADMIT], out.buf, 0, 0};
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

static PyMethodDef functions[] = {
    {"read_rows", (PyCFunction)(void (*)(void))read_rows, METH_FASTCALL,
     "read_rows(rows, names, numbers, categories, admit, out)\n--\n\n"
     "Write each row, a dict or values in the order of `names`, to the columns that the float64 array `out` has. "
     "If `out` has too few rows, only read."},
    {0}};

int adamant_add_ensemble(PyObject *module) { return PyModule_AddFunctions(module, functions); }
