/* The C base of a model, and the conversions that every fast entry point shares. */
#ifndef ADAMANT_PYTHON_SELECTOR_H
#define ADAMANT_PYTHON_SELECTOR_H

#include "arguments.h"

#include "adamant.h"

typedef struct {
    PyObject_HEAD
    adamant_model model;
    PyObject *names;          /* tuple: each feature's name */
    PyObject *codes;          /* tuple: for each feature, None or a dict from category to code */
    PyObject *options;        /* tuple */
    PyObject *option_numbers; /* dict from option to its number */
    PyObject *sources;        /* tuple of the members of Source */
    PyObject *decision_type;
    char has_categories;
} QueryObject;

extern PyTypeObject adamant_query_type;

/* Each of these returns -1 or null with a Python error set, worded by the model's own methods. */

/* Code a list, tuple, dict or array. Unless snapshot is null, it receives a tuple of the user's values. */
int adamant_read_environment(QueryObject *self, PyObject *environment, double *readings, PyObject **snapshot);

/* Code one feature's value, from a row of a table. */
int adamant_read_cell(QueryObject *self, Py_ssize_t feature, PyObject *value, Py_ssize_t row, double *reading);

/* Fill a mask of ADAMANT_MASK_WORDS from a collection of options. */
int adamant_read_allowed(QueryObject *self, PyObject *allowed, uint64_t *mask);

/* Raise the error for readings that the core refused. */
PyObject *adamant_refuse(QueryObject *self, const double *readings);

/* A Decision, which takes over the reference to the snapshot. */
PyObject *adamant_make_decision(QueryObject *self, const adamant_decision *decision, PyObject *snapshot);

#endif
