"""How SQL Server is started."""

from dialects.errors import EngineUnavailable
from dialects.host import Address, Image, Recipe


def _probe(address: Address) -> None:
    from dialects.sqlserver.link import Link

    link = Link(address)
    try:
        system = "name IN ('master', 'tempdb', 'model', 'msdb')"
        if link.rows(f"SELECT name FROM sys.databases WHERE {system} AND state <> 0"):
            raise EngineUnavailable("its databases are still recovering")
    finally:
        link.close()


RECIPE = Recipe(
    admin_user="sa",
    probe=_probe,
    version="2022",
    image=Image(
        name="mcr.microsoft.com/mssql/server:{version}-latest",
        port=1433,
        data_path="/var/opt/mssql",
        environment=lambda password: {"ACCEPT_EULA": "Y", "MSSQL_SA_PASSWORD": password},
        capabilities=("NET_BIND_SERVICE",),  # its binary will not start without it
        min_memory_mb=2560,
        start_timeout_s=300,
        licence="https://go.microsoft.com/fwlink/?linkid=857698",
        machines=("x86_64", "amd64"),
    ),
)
