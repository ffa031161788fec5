"""Copies the memory that a fork will write to in one system call, which is quicker than a fault for each page.

Forks of one program write to much the same pages, so the first to end lists them for the rest. Before Linux 6.13 the
call fails, and each page is copied when it is written to.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import struct

LIBC = ctypes.CDLL(None)
PIDFD_OPEN, PROCESS_MADVISE, MADV_POPULATE_WRITE = 434, 440, 23
# The most ranges that one call takes.
BATCH = 1024
# In the last byte of a page's entry: it is in memory, it is no part of a file, and no other process has it.
FLAGS, OWN = 0xA1, 0x81
RANGE = struct.Struct("PN")


class WrittenPages:
    """Make it just before the first fork."""

    def __init__(self) -> None:
        with open("/proc/self/maps", "rb") as maps:
            self._regions = [[int(end, 16) for end in line.split()[0].split(b"-")] for line in maps if b" rw-p" in line]
        # The forks share these.
        self._ranges = mmap.mmap(-1, 16 * BATCH * RANGE.size)
        self._count = ctypes.c_long.from_buffer(mmap.mmap(-1, mmap.PAGESIZE))
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._ranges))

    def copy(self) -> None:
        count = self._count.value
        if count and (process := LIBC.syscall(PIDFD_OPEN, os.getpid(), 0)) >= 0:
            for first in range(0, count, BATCH):
                ranges, size = ctypes.c_void_p(self._address + first * RANGE.size), min(BATCH, count - first)
                LIBC.syscall(PROCESS_MADVISE, process, ranges, ctypes.c_long(size), MADV_POPULATE_WRITE, 0)
            os.close(process)

    def learn(self) -> None:
        if self._count.value:
            return
        ranges: list[list[int]] = []
        with open("/proc/self/pagemap", "rb", buffering=0) as entries:
            for start, end in self._regions:
                # A region that large is mostly reserved, not used.
                pages = min((end - start) // mmap.PAGESIZE, 1 << 16)
                flags = os.pread(entries.fileno(), 8 * pages, 8 * start // mmap.PAGESIZE)[7::8]
                for address in (start + at * mmap.PAGESIZE for at, page in enumerate(flags) if page & FLAGS == OWN):
                    if ranges and sum(ranges[-1]) == address:
                        ranges[-1][1] += mmap.PAGESIZE
                    else:
                        ranges.append([address, mmap.PAGESIZE])
        packed = b"".join(RANGE.pack(*one) for one in ranges)[: len(self._ranges)]
        self._ranges[: len(packed)] = packed
        self._count.value = len(packed) // RANGE.size
