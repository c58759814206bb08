"""What this kernel can enforce."""

import os
import sys
from functools import cache


@cache
def has_landlock() -> bool:
    if sys.platform != "linux":
        return False
    import landlockpy

    return landlockpy.supported()


@cache
def has_seccomp() -> bool:
    if sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64"):
        return False
    import seccompy

    return seccompy.supported()


def why_unconfined() -> str | None:
    """None if children are fully confined here. Otherwise the reason; their limits still hold."""
    if sys.platform != "linux":
        return "only Linux can confine a process"
    if not has_seccomp():
        return "seccomp filters are not available (they need x86-64 or arm64)"
    if not has_landlock():
        return "Landlock is not available (it needs Linux 5.13 or later, with Landlock enabled)"
    return None
