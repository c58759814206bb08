"""How Oracle Free is started."""

from dialects.host import Address, Image, Recipe


def _probe(address: Address) -> None:
    """The listener opens before the passwords are set, so only a login shows that it is ready."""
    from dialects.oracle.link import Link

    link = Link(address)
    try:
        link.rows("SELECT COUNT(*) FROM all_users")
    finally:
        link.close()


RECIPE = Recipe(
    admin_user="sys",
    probe=_probe,
    version="23",
    image=Image(
        name="gvenzl/oracle-free:{version}-slim",
        port=1521,
        data_path="/opt/oracle/oradata",
        environment=lambda password: {"ORACLE_PASSWORD": password},
        min_memory_mb=3072,
        start_timeout_s=900,
    ),
)
