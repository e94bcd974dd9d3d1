"""Names this machine's time zone. Every hook sends it, so it loads no zone database and costs one system call."""

import os
import sys
import time
from contextlib import suppress

# The HTTP header, gRPC metadata key and cookie in which a caller states its zone.
ZONE_HEADER = "scrubjay-timezone"
_LOCAL_FILE = "/etc/localtime"
_WINDOWS_KEY = r"SYSTEM\CurrentControlSet\Control\TimeZoneInformation"


def machine_zone() -> str:
    """Return the zone as `-08:00[America/Los_Angeles]`. The offset serves where the name is missing or unknown."""
    minutes = time.localtime().tm_gmtoff // 60
    offset = "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
    name = ""
    with suppress(OSError):
        name = _name()
    # A container often has its host's zone mounted over the file that UTC's name leads to.
    is_true = name.isascii() and name.isprintable() and not (minutes and name == "Etc/UTC")
    return f"{offset}[{name}]" if name and is_true else offset


def _name() -> str:
    if sys.platform == "win32" and not os.environ.get("TZ"):
        import winreg

        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _WINDOWS_KEY) as key:
            return str(winreg.QueryValueEx(key, "TimeZoneKeyName")[0]).partition("\0")[0]
    name = os.environ.get("TZ", _LOCAL_FILE).removeprefix(":")
    if not name.startswith("/"):
        return name
    # The zones are in a folder such as /usr/share/zoneinfo, or zoneinfo.default on macOS.
    file = name if "/zoneinfo" in name else os.readlink(name)
    return file.partition("zoneinfo")[2].partition("/")[2].removeprefix("posix/")
