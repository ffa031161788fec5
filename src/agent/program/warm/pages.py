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
PIDFD_OPEN, PROCESS_MADVISE, MADV_POPULATE_WRITE, MADV_COLLAPSE = 434, 440, 23, 25
HUGE_PAGE = 1 << 21
# What is taken up of each size of small object, in bytes.
FILLING = 100_000
# A larger region is mostly reserved, not used.
MOST_PAGES = 1 << 16
# The most ranges that one call takes.
BATCH = 1024
# In the last byte of a page's entry: it is in memory, it is no part of a file, and no other process has it.
FLAGS, OWN = 0xA1, 0x81
RANGE = struct.Struct("PN")


class WrittenPages:
    """Make it just before the first fork."""

    def __init__(self) -> None:
        # A fork's new objects would go into the gaps between old ones, and write to a page for each.
        self._filling = [[bytes(size) for _ in range(FILLING // (size + 48))] for size in range(2, 480, 16)]
        with open("/proc/self/maps", "rb") as maps:
            self._regions = [[int(end, 16) for end in line.split()[0].split(b"-")] for line in maps if b" rw-p" in line]
        self._join_into_huge_pages()
        # The forks share these.
        self._ranges = mmap.mmap(-1, 16 * BATCH * RANGE.size)
        self._count = ctypes.c_long.from_buffer(mmap.mmap(-1, mmap.PAGESIZE))
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._ranges))

    def _join_into_huge_pages(self) -> None:
        """They are quicker to hand to a fork, and to take back."""
        for start, end in self._regions:
            if end - start < MOST_PAGES * mmap.PAGESIZE:
                for address in range(start + -start % HUGE_PAGE, end - HUGE_PAGE + 1, HUGE_PAGE):
                    LIBC.madvise(ctypes.c_void_p(address), ctypes.c_size_t(HUGE_PAGE), MADV_COLLAPSE)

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
                pages = min((end - start) // mmap.PAGESIZE, MOST_PAGES)
                flags = os.pread(entries.fileno(), 8 * pages, 8 * start // mmap.PAGESIZE)[7::8]
                for address in (start + at * mmap.PAGESIZE for at, page in enumerate(flags) if page & FLAGS == OWN):
                    if ranges and sum(ranges[-1]) == address:
                        ranges[-1][1] += mmap.PAGESIZE
                    else:
                        ranges.append([address, mmap.PAGESIZE])
        packed = b"".join(RANGE.pack(*one) for one in ranges)[: len(self._ranges)]
        self._ranges[: len(packed)] = packed
        self._count.value = len(packed) // RANGE.size
