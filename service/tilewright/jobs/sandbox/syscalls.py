"""The seccomp filter: a child may compute, start threads and read files, and nothing else."""

import errno
import fcntl
import os
import platform

import pyseccomp
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg

_HARMLESS = """
    brk mmap munmap mremap mprotect madvise membarrier
    read readv pread64 write writev lseek close dup dup2 dup3 getdents64 getcwd
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat
    futex set_robust_list rseq sched_yield sched_getaffinity getcpu exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall setitimer
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage
    getpid gettid getuid geteuid getgid getegid getrandom getrlimit uname sysinfo
"""
_CREATING = os.O_CREAT | os.O_TRUNC | (os.O_TMPFILE & ~os.O_DIRECTORY)
_WRITING = os.O_WRONLY | os.O_RDWR | _CREATING
_CLONE_THREAD = 0x10000
# ARCH_REQ_XCOMP_PERM, with which a kernel asks for the registers of AMX.
_REQUEST_REGISTERS = 0x1023
# The requests of /dev/nvidiactl and /dev/nvidiaN, and those of /dev/nvidia-uvm.
_DRIVER_IOCTLS = (ord("F"), 0)
# Not F_SETOWN, which would let the child signal another process.
_FILE_CONTROLS = (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD_CLOEXEC)


def restrict(*, with_gpu: bool = False, may_open_devices: bool = False) -> None:
    """Every call that is not listed here fails with EPERM from now on.

    `may_open_devices` needs Landlock, since a filter cannot tell a device from any other file.
    """
    rules = pyseccomp.SyscallFilter(ERRNO(errno.EPERM))
    for name in _HARMLESS.split():
        rules.add_rule(ALLOW, name)
    rules.add_rule(
        ALLOW, "openat", Arg(2, MASKED_EQ, _CREATING if may_open_devices else _WRITING, 0)
    )
    rules.add_rule(ALLOW, "clone", Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    rules.add_rule(ALLOW, "tgkill", Arg(0, EQ, os.getpid()))  # For abort().
    rules.add_rule(ALLOW, "prlimit64", Arg(0, EQ, 0), Arg(2, EQ, 0))  # Reads a limit, sets none.
    rules.add_rule(ALLOW, "sched_setaffinity", Arg(0, EQ, 0))
    rules.add_rule(ALLOW, "flock", Arg(1, EQ, fcntl.LOCK_UN))  # Gives a lock up, takes none.
    if platform.machine() == "x86_64":
        rules.add_rule(ALLOW, "arch_prctl", Arg(0, EQ, _REQUEST_REGISTERS))
    for command in _FILE_CONTROLS:
        rules.add_rule(ALLOW, "fcntl", Arg(1, EQ, command))
    # A filter cannot read clone3's flags. With these errors, libc and Python try the older call.
    rules.add_rule(ERRNO(errno.ENOSYS), "clone3")
    if with_gpu:
        _allow_the_driver(rules)
    else:
        rules.add_rule(ERRNO(errno.ENOTTY), "ioctl")
    rules.load()


def _allow_the_driver(rules: pyseccomp.SyscallFilter) -> None:
    """Its threads run already, and the filter is to bind them too."""
    rules.set_attr(pyseccomp.Attr.CTL_TSYNC, 1)
    for name in ("poll", "ppoll", "eventfd2"):
        rules.add_rule(ALLOW, name)
    for family in _DRIVER_IOCTLS:
        rules.add_rule(ALLOW, "ioctl", Arg(1, MASKED_EQ, 0xFF00, family << 8))
    rules.add_rule(ERRNO(errno.ENOTTY), "ioctl", Arg(1, MASKED_EQ, 0xFF00, ord("T") << 8))
