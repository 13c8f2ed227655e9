"""The transport between an adaptive writer and its readers, as state machines with no clock or socket.

A writer's samples are numbered *messages*. A message is cut into *blocks*, a block into *pieces*, and a
piece travels in a *frame*. A reader answers with *reports* that say all that it still lacks, so a lost
report costs only time. Times are whole microseconds on the caller's monotonic clock.
"""
