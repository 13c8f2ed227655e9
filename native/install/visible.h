/* Included first in each file of the installed library, so that it exports what adamant.h declares and no more. */
#pragma GCC visibility push(default)
#include "adamant.h"
#pragma GCC visibility pop
