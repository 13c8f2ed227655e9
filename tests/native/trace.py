"""Count instructions on another processor, from qemu's log of the blocks that it ran."""

from adamant_ml._core import lib
from tests.native.models import write_cases
from tests.native.toolchain import run


def traced_counts(emulator, program, tried, folder):
    """For each row, the instructions between the marks of programs/count.c."""
    arguments = write_cases(folder / "cases", tried), lib.ADAMANT_BASELINE
    run(emulator, "-d", "in_asm,exec,nochain", "-D", folder / "trace", program, *arguments)
    lengths, counts, count = {}, [], 0
    with (folder / "trace").open() as trace:
        for line in trace:
            if line.startswith("IN:"):
                block = list(iter(trace.readline, "\n"))
                lengths[int(block[0].partition(":")[0], 16)] = len(block)
            elif line.endswith(" mark_begin\n"):
                count = 0
            elif line.endswith(" mark_end\n"):
                counts.append(count)
            elif line.startswith("Trace"):
                count += lengths[int(line.split("/")[1], 16)]
    (folder / "trace").unlink()
    return counts
