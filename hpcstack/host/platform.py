"""This machine's operating system, C library and CPU family."""

import platform
import re
from functools import cache


def glibc_version() -> str:
    return platform.libc_ver()[1]


@cache
def this_platform() -> str:
    """The platform, such as debian12-glibc2.36-x86_64. Builds are shared only within a platform."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {"ID": "linux"}
    system = release["ID"] + release.get("VERSION_ID", "").partition(".")[0]
    libc = "".join(platform.libc_ver()) or "libc"
    return re.sub(r"[^\w.-]", "", f"{system}-{libc}-{platform.machine()}")


def is_this_system(name: str) -> bool:
    """Whether a system's name, in a spelling such as ubuntu22.04, has this major version too."""
    return name.lower().replace("_", "-").partition(".")[0] == this_platform().rsplit("-", 2)[0]
