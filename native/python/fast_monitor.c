/* adamant_ml._core.Monitor: the per-sample calls of DriftMonitor. Its buffer is the adamant_monitor itself, which
 * is how Python reaches the rest of the C interface through cffi. */
#include "arguments.h"

#include "adamant.h"

typedef struct {
    PyObject_HEAD
    adamant_monitor state;
} Monitor;

/* The members of Level, and the class of error for bad input: set once, by `bind`. */
static PyObject *levels[3], *input_error;

static PyObject *level_of(Monitor *self) { return Py_NewRef(levels[self->state.level]); }

/* A real number's value, or NaN for anything else. */
static double as_number(PyObject *value) {
    if (PyFloat_CheckExact(value)) return PyFloat_AS_DOUBLE(value);
    double number = PyFloat_AsDouble(value);
    if (number != -1.0 || !PyErr_Occurred()) return number;
    PyErr_Clear();
    return Py_NAN;
}

static int as_outcome(PyObject *value) {
    if (value == Py_False || value == Py_True) return value == Py_True;
    if (PyLong_CheckExact(value)) {
        int overflow;
        long whole = PyLong_AsLongAndOverflow(value, &overflow);
        return (unsigned long)whole <= 1 ? (int)whole : -1;
    }
    double number = as_number(value);
    return number == 0.0 || number == 1.0 ? (int)number : -1;
}

static PyObject *update(Monitor *self, PyObject *error) {
    if (adamant_monitor_update(&self->state, as_outcome(error)) != ADAMANT_OK)
        return PyErr_Format(input_error, "an outcome must be 0 or 1 (1 is a mistake), not %.80R", error);
    return level_of(self);
}

static PyObject *update_cost(Monitor *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const char *const names[] = {"observed", "expected"};
    PyObject *costs[] = {NULL, NULL};
    if (parse(arguments, count, keywords, names, 2, costs, "it takes two arguments, observed and expected") < 0)
        return NULL;
    if (adamant_monitor_update_cost(&self->state, as_number(costs[0]), as_number(costs[1])) != ADAMANT_OK)
        return PyErr_Format(input_error,
                            "the observed cost must be a number and the expected cost a finite one, "
                            "not %.80R and %.80R", costs[0], costs[1]);
    return level_of(self);
}

/* These two keep the GIL, as a call through cffi would not, so that threads may share a monitor. */
static PyObject *update_many(Monitor *self, PyObject *arguments) {
    Py_buffer errors, written;
    if (!PyArg_ParseTuple(arguments, "y*w*", &errors, &written)) return NULL;
    int taken = errors.len == written.len &&
                adamant_monitor_update_many(&self->state, errors.buf, (size_t)errors.len, written.buf) == ADAMANT_OK;
    PyBuffer_Release(&errors);
    PyBuffer_Release(&written);
    return taken ? Py_NewRef(Py_None) : PyErr_Format(input_error, "every outcome must be 0 or 1");
}

static PyObject *reset(Monitor *self, PyObject *Py_UNUSED(unused)) {
    adamant_monitor_reset(&self->state);
    Py_RETURN_NONE;
}

static PyObject *get_level(Monitor *self, void *Py_UNUSED(closure)) { return level_of(self); }

static PyMethodDef per_sample[] = {
    {"update", (PyCFunction)(void (*)(void))update, METH_O,
     "update($self, error, /)\n--\n\n"
     "Take one outcome, True or 1 for a mistake and False or 0 otherwise, and return the level."},
    {"update_cost", (PyCFunction)(void (*)(void))update_cost, METH_FASTCALL | METH_KEYWORDS,
     "update_cost($self, observed, expected)\n--\n\n"
     "Take one cost beside what was expected of it, and return the level. Infinity is a failed run."},
    {0}};

/* The methods are made on the subclass, because the interpreter takes its short cut into C only where an object's
 * type is exactly the method's. */
static PyObject *bind(PyObject *subclass, PyObject *arguments) {
    if (!PyArg_ParseTuple(arguments, "(OOO)O", &levels[0], &levels[1], &levels[2], &input_error)) return NULL;
    Py_INCREF(arguments); /* kept for good, and with it all four */
    for (PyMethodDef *method = per_sample; method->ml_name; method++) {
        PyObject *descriptor = PyDescr_NewMethod((PyTypeObject *)subclass, method);
        int failed = !descriptor || PyObject_SetAttrString(subclass, method->ml_name, descriptor) < 0;
        Py_XDECREF(descriptor);
        if (failed) return NULL;
    }
    Py_RETURN_NONE;
}

static int get_buffer(Monitor *self, Py_buffer *view, int flags) {
    return PyBuffer_FillInfo(view, (PyObject *)self, &self->state, sizeof self->state, 0, flags);
}

static PyMethodDef methods[] = {{"_bind", bind, METH_VARARGS | METH_CLASS, NULL},
                                {"_update_many", (PyCFunction)(void (*)(void))update_many, METH_VARARGS, NULL},
                                {"_reset", (PyCFunction)(void (*)(void))reset, METH_NOARGS, NULL},
                                {0}};
static PyGetSetDef properties[] = {{"level", (getter)get_level, NULL, "The level after the latest sample.", NULL},
                                   {0}};
static PyBufferProcs buffer = {.bf_getbuffer = (getbufferproc)get_buffer};

static PyTypeObject MonitorType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "adamant_ml._core.Monitor",
    .tp_basicsize = sizeof(Monitor),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_methods = methods,
    .tp_getset = properties,
    .tp_as_buffer = &buffer,
};

int adamant_add_monitor(PyObject *module) { return PyModule_AddType(module, &MonitorType); }
