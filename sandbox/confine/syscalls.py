"""The system calls that a child may make, enforced by seccomp. Any other fails with EPERM."""

import contextlib
import errno
import fcntl
import os
import termios

from seccompy import Action, ArgCmp, CmpOp, Filter

_MEMORY = "brk mmap munmap mremap mprotect madvise msync membarrier"
_THREADS = """futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu
    exit exit_group restart_syscall"""
_OWN_SIGNALS = """rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait sigaltstack
    alarm setitimer getitimer pause"""
_TIME = "clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times"
_OWN_FACTS = """getpid getppid gettid getuid geteuid getgid getegid getrlimit getrusage getrandom
    getcwd uname sysinfo"""
_OPEN_FILES = """read write readv writev pread64 pwrite64 preadv pwritev lseek close dup dup2 dup3
    fstat fstatfs fsync fdatasync ftruncate fallocate fadvise64 flock getdents64 sendto recvfrom
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait pipe2"""
# Landlock decides these. It has no say in chmod, chown, utime or xattr, so those are left out.
_PATHS = """stat lstat newfstatat statx statfs access faccessat faccessat2 readlink readlinkat
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2"""

_CLONE_THREAD = 0x10000
_AF_UNIX, _SOCK_STREAM, _SOCK_TYPE_MASK = 1, 1, 0xF
_F_OFD_LOCKS = (36, 37, 38)
# F_SETOWN and its kin are left out: they have the kernel signal another process.
_FCNTLS = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD),
    *(fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW),
    *_F_OFD_LOCKS,
)
_IOCTLS = (termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX, termios.FIONREAD, termios.TCGETS)


def compiled_filter() -> Filter:
    rules = Filter(default=Action.ERRNO | errno.EPERM)
    for group in (_MEMORY, _THREADS, _OWN_SIGNALS, _TIME, _OWN_FACTS, _OPEN_FILES, _PATHS):
        for name in group.split():
            with contextlib.suppress(ValueError):  # arm64 never had the older calls
                rules.allow(name)
    _allow_opening(rules, "openat", flags_at=2)
    with contextlib.suppress(ValueError):
        _allow_opening(rules, "open", flags_at=1)
    rules.allow("clone", args=[_bits(0, _CLONE_THREAD, _CLONE_THREAD)])
    # Its flags are out of a filter's sight; this answer makes libc fall back to clone.
    rules.errno("clone3", errno.ENOSYS)
    rules.allow("prlimit64", args={0: 0, 2: 0})
    # asyncio wakes itself through a pair. Unlike a datagram pair, it cannot address others.
    rules.allow(
        "socketpair", args=[ArgCmp(0, CmpOp.EQ, _AF_UNIX), _bits(1, _SOCK_TYPE_MASK, _SOCK_STREAM)]
    )
    rules.allow("getsockname")
    for command in _FCNTLS:
        rules.allow("fcntl", args={1: command})
    for request in _IOCTLS:
        rules.allow("ioctl", args={1: request})
    _ = rules.program  # compiled here, once, rather than in each child
    return rules


def _allow_opening(rules: Filter, call: str, flags_at: int) -> None:
    """Before Linux 6.2, Landlock lets O_TRUNC empty a file that is not opened for writing."""
    rules.allow(call, args=[_bits(flags_at, os.O_TRUNC, 0)])
    for mode in (os.O_WRONLY, os.O_RDWR):
        rules.allow(call, args=[_bits(flags_at, os.O_ACCMODE, mode)])


def _bits(argument: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask)
