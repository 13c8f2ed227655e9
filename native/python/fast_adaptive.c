/* _core.Loop: decide and observe of AdaptiveSelector. The correction is only touched with the GIL held and with no
 * Python code running meanwhile, which is all the locking that it needs. */
#include "selector.h"

#include <math.h>
#include <structmember.h>
#include <time.h>

#include "correction.h"

typedef struct {
    PyObject_HEAD
    adamant_correction correction;
    PyObject *owner;  /* of the correction's memory */
    PyObject *reader; /* the first selector, which reads environments and options for all that follow */
    PyObject *selector, *levels, *on_event;
    PyObject *is_logged; /* tells whether a switch would be logged */
} Loop;

static int is_attached(Loop *self) {
    if (!self->owner) PyErr_SetString(PyExc_TypeError, "this adaptive selector holds no model");
    return self->owner != NULL;
}

/* Raise the error that the Python class words for this value. */
static int refuse(Loop *self, const char *what, PyObject *value) {
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)) return -1;
    PyErr_Clear();
    Py_XDECREF(PyObject_CallMethod((PyObject *)self, "_refuse", "sO", what, value));
    return -1;
}

static int succeeded(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int report_switch(Loop *self, const adamant_choice *choice) {
    if (!self->on_event || self->on_event == Py_None) {
        PyObject *is_logged = PyObject_CallNoArgs(self->is_logged);
        int is_wanted = is_logged == Py_True;
        if (!succeeded(is_logged)) return 0;
        if (!is_wanted) return 1;
    }
    return succeeded(PyObject_CallMethod((PyObject *)self, "_switched", "iIi", choice->switched_from,
                                         choice->decision.option, choice->reason));
}

static PyObject *decide(Loop *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    PyObject *parsed[] = {NULL, Py_None}, *snapshot;
    QueryObject *reader = (QueryObject *)self->reader;
    double readings[ADAMANT_MAX_FEATURES];
    uint64_t mask[ADAMANT_MASK_WORDS];
    adamant_choice choice;
    if (!is_attached(self) || parse_query(arguments, count, keywords, parsed) < 0 ||
        (parsed[1] != Py_None && adamant_read_allowed(reader, parsed[1], mask) < 0) ||
        adamant_read_environment(reader, parsed[0], readings, &snapshot) < 0)
        return NULL;
    double now = self->correction.settings.dwell_s > 0 ? seconds() : 0.0;
    adamant_status status =
        adamant_correction_decide(&self->correction, readings, parsed[1] == Py_None ? NULL : mask, now, &choice);
    if (status == ADAMANT_OK && (choice.switched_from < 0 || report_switch(self, &choice)))
        return adamant_make_decision(reader, &choice.decision, snapshot);
    Py_DECREF(snapshot);
    if (status == ADAMANT_ERROR_NONE_ALLOWED) refuse(self, "allowed", parsed[1]);
    else if (status != ADAMANT_OK) adamant_refuse(reader, readings);
    return NULL;
}

static int32_t read_option(Loop *self, const char *what, PyObject *option) {
    PyObject *number = PyDict_GetItemWithError(((QueryObject *)self->reader)->option_numbers, option);
    return number ? (int32_t)PyLong_AsLong(number) : refuse(self, what, option);
}

static PyObject *take(Loop *self, const double *readings, int32_t option, double cost, int32_t best) {
    adamant_outcome outcome;
    if (adamant_correction_observe(&self->correction, readings, (uint32_t)option, cost, best, &outcome) != ADAMANT_OK)
        return adamant_refuse((QueryObject *)self->reader, readings);
    if (outcome.level != outcome.level_before &&
        !succeeded(PyObject_CallMethod((PyObject *)self, "_level_changed", "iii", outcome.level_before, outcome.level,
                                       outcome.signal)))
        return NULL;
    if (outcome.refit_is_due && !succeeded(PyObject_CallMethod((PyObject *)self, "_refit_is_due", NULL))) return NULL;
    return Py_NewRef(PyTuple_GET_ITEM(self->levels, outcome.level));
}

static int read_cost(Loop *self, PyObject *value, double *cost) {
    *cost = PyFloat_CheckExact(value) ? PyFloat_AS_DOUBLE(value) : PyFloat_AsDouble(value);
    int is_valid = self->correction.settings.maximize ? !isnan(*cost) : *cost > -INFINITY;
    return is_valid && !(*cost == -1.0 && PyErr_Occurred()) ? 0 : refuse(self, "cost", value);
}

static PyObject *observe(Loop *self, PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    static const char *const names[] = {"decision", "cost", "best"};
    PyObject *parsed[] = {NULL, Py_None, Py_None};
    QueryObject *reader = (QueryObject *)self->reader;
    double readings[ADAMANT_MAX_FEATURES], cost = NAN;
    int32_t option, best = -1;
    if (!is_attached(self) ||
        parse(arguments, count, keywords, names, 3, parsed, "the arguments are (decision, cost=None, best=None)") < 0)
        return NULL;
    if (!PyObject_TypeCheck(parsed[0], (PyTypeObject *)reader->decision_type) || PyTuple_GET_SIZE(parsed[0]) != 4) {
        refuse(self, "decision", parsed[0]);
        return NULL;
    }
    if (((parsed[1] != Py_None || parsed[2] == Py_None) && read_cost(self, parsed[1], &cost) < 0) ||
        (parsed[2] != Py_None && (best = read_option(self, "best", parsed[2])) < 0) ||
        (option = read_option(self, "option", PyTuple_GET_ITEM(parsed[0], 0))) < 0 ||
        adamant_read_environment(reader, PyTuple_GET_ITEM(parsed[0], 3), readings, NULL) < 0)
        return NULL;
    return take(self, readings, option, cost, best);
}

/* Takes checked arrays: coded environments, option numbers, costs and best options. */
static PyObject *observe_rows(Loop *self, PyObject *arguments) {
    Py_buffer rows, options, costs, bests;
    if (!is_attached(self) || !PyArg_ParseTuple(arguments, "y*y*y*y*", &rows, &options, &costs, &bests)) return NULL;
    int is_going = 1;
    const double *readings = rows.buf, *cost = costs.buf;
    const int32_t *option = options.buf, *best = bests.buf;
    size_t count = (size_t)costs.len / sizeof *cost, width = self->correction.model.feature_count;
    for (size_t row = 0; is_going && row < count; row++)
        is_going = succeeded(take(self, readings + row * width, option[row], cost[row], best[row]));
    PyBuffer_Release(&rows);
    PyBuffer_Release(&options);
    PyBuffer_Release(&costs);
    PyBuffer_Release(&bests);
    return is_going ? Py_NewRef(Py_None) : NULL;
}

static PyObject *attach(Loop *self, PyObject *arguments) {
    PyObject *owner, *selector, *levels, *is_logged;
    const char *handle;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "y#OO!O!O", &handle, &size, &owner, &adamant_query_type, &selector, &PyTuple_Type,
                          &levels, &is_logged))
        return NULL;
    if (self->owner || size != sizeof self->correction)
        return PyErr_Format(PyExc_TypeError, "an adaptive selector cannot be started twice");
    memcpy(&self->correction, handle, sizeof self->correction);
    self->owner = Py_NewRef(owner);
    self->reader = Py_NewRef(selector);
    self->selector = Py_NewRef(selector);
    self->levels = Py_NewRef(levels);
    self->is_logged = Py_NewRef(is_logged);
    Py_RETURN_NONE;
}

static PyObject *swap(Loop *self, PyObject *selector) {
    if (!is_attached(self)) return NULL;
    if (!PyObject_TypeCheck(selector, &adamant_query_type) ||
        ((QueryObject *)selector)->model.fingerprint != self->correction.model.fingerprint)
        return PyErr_Format(PyExc_TypeError, "a refit must keep the schema");
    adamant_correction_swap(&self->correction, &((QueryObject *)selector)->model);
    PyObject *replaced = self->selector;
    self->selector = Py_NewRef(selector);
    return replaced;
}

static PyObject *snapshot(Loop *self, PyObject *Py_UNUSED(unused)) {
    if (!is_attached(self)) return NULL;
    PyObject *state = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)adamant_correction_save(&self->correction, NULL));
    if (!state) return NULL;
    adamant_correction_save(&self->correction, PyBytes_AS_STRING(state));
    return Py_BuildValue("NN", Py_NewRef(self->selector), state);
}

static PyObject *renew_refit(Loop *self, PyObject *Py_UNUSED(unused)) {
    if (!is_attached(self)) return NULL;
    adamant_correction_renew_refit(&self->correction);
    Py_RETURN_NONE;
}

static PyObject *get_level(Loop *self, void *Py_UNUSED(closure)) {
    if (!is_attached(self)) return NULL;
    return Py_NewRef(PyTuple_GET_ITEM(self->levels, adamant_correction_level(&self->correction)));
}

/* Only the callback can lead back to the loop. */
static int traverse(Loop *self, visitproc visit, void *arg) {
    Py_VISIT(self->on_event);
    return 0;
}

static int clear(Loop *self) {
    Py_CLEAR(self->on_event);
    return 0;
}

static void deallocate(Loop *self) {
    PyObject_GC_UnTrack(self);
    clear(self);
    Py_XDECREF(self->owner);
    Py_XDECREF(self->reader);
    Py_XDECREF(self->selector);
    Py_XDECREF(self->levels);
    Py_XDECREF(self->is_logged);
    Py_TYPE(self)->tp_free(self);
}

#define FUNCTION(function) (PyCFunction)(void (*)(void))(function)

static PyMethodDef methods[] = {
    {"decide", FUNCTION(decide), METH_FASTCALL | METH_KEYWORDS,
     "decide($self, environment, allowed=None)\n--\n\n"
     "Choose for an environment by the corrected costs. `allowed` narrows the options for this call."},
    {"observe", FUNCTION(observe), METH_FASTCALL | METH_KEYWORDS,
     "observe($self, decision, cost=None, best=None)\n--\n\n"
     "Take what a decision cost, which option was best, or both, and return the level. Infinity is a failed run."},
    {"_observe_rows", FUNCTION(observe_rows), METH_VARARGS, NULL},
    {"_attach", FUNCTION(attach), METH_VARARGS, "Take over a started correction, once."},
    {"_swap", FUNCTION(swap), METH_O, "Go on with another selector, and return the one that it replaces."},
    {"_snapshot", FUNCTION(snapshot), METH_NOARGS, "The selector and the correction's state, at one moment."},
    {"_renew_refit", FUNCTION(renew_refit), METH_NOARGS, "Make a refit due at the next observation."},
    {0}};
static PyMemberDef members[] = {
    {"selector", T_OBJECT, offsetof(Loop, selector), READONLY, "The selector in use: the first, or the latest refit."},
    {"on_event", T_OBJECT, offsetof(Loop, on_event), 0, "What is called with each event, or None."},
    {0}};
static PyGetSetDef properties[] = {
    {"level", (getter)get_level, NULL, "The level after the latest observation.", NULL}, {0}};

static PyTypeObject LoopType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "adamant_ml._core.Loop",
    .tp_basicsize = sizeof(Loop),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)deallocate,
    .tp_traverse = (traverseproc)traverse,
    .tp_clear = (inquiry)clear,
    .tp_methods = methods,
    .tp_members = members,
    .tp_getset = properties,
};

int adamant_add_adaptive(PyObject *module) { return PyModule_AddType(module, &LoopType); }
