/* adamant: constant-time selection and drift monitoring. */
#ifndef ADAMANT_H
#define ADAMANT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum adamant_status {
    ADAMANT_OK = 0,
    ADAMANT_ERROR_ARGUMENT,     /* a null pointer, or a setting outside its range */
    ADAMANT_ERROR_READING,      /* an infinity, or a NaN where no value was ever missing */
    ADAMANT_ERROR_NONE_ALLOWED, /* the mask allows no option */
    ADAMANT_ERROR_ALIGNMENT,    /* the model's bytes do not start on a multiple of ADAMANT_ALIGNMENT */
    ADAMANT_ERROR_NOT_A_MODEL,  /* the bytes are some other kind of file */
    ADAMANT_ERROR_VERSION,      /* written by a newer release */
    ADAMANT_ERROR_TRUNCATED,    /* fewer bytes than the file says it has */
    ADAMANT_ERROR_CHECKSUM,     /* the bytes changed after they were written */
    ADAMANT_ERROR_MALFORMED,    /* the checksum holds, but the contents contradict each other */
    ADAMANT_ERROR_TOO_LARGE,    /* past a limit of this build */
    ADAMANT_ERROR_SCHEMA,       /* other features, categories or options than the caller expects */
    ADAMANT_ERROR_UNSUPPORTED,  /* an instruction set that this processor or build lacks */
    ADAMANT_ERROR_BUSY          /* the last swap still has readers */
} adamant_status;

/* A constant sentence that says what a status means. */
const char *adamant_status_text(adamant_status status);

#ifdef __cplusplus
}
#endif
#endif
