"""Which ODBC driver reaches SQL Server."""

from functools import cache

from dialects.errors import EngineUnavailable
from dialects.installing import pip_command

_DRIVERS = ("ODBC Driver 18 for SQL Server", "ODBC Driver 17 for SQL Server", "FreeTDS")


@cache
def odbc_driver() -> str:
    try:
        import pyodbc
    except ImportError as error:
        raise EngineUnavailable(
            f"SQL Server's driver cannot be loaded ({error}): apt install unixodbc, and"
            f" {pip_command('pyodbc')}"
        ) from None
    pyodbc.pooling = False  # A pooled connection would outlive its copy.
    pyodbc.native_uuid = True
    installed = pyodbc.drivers()
    for name in _DRIVERS:
        if name in installed:
            return name
    raise EngineUnavailable(
        "There is no ODBC driver for SQL Server: apt install tdsodbc, or Microsoft's msodbcsql18."
    )
