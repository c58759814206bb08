import asyncio
import os
import socket
import subprocess
from contextlib import suppress

import mcp
import pytest
import yaml

from sqlsandbox_client.bundling import write_bundle
from tests.support.service import COMMAND, free_port, wait_until

CLIENT = f"{COMMAND}-client"
SHOP = {"dialect": "sqlite", "db_id": "shop"}


@pytest.fixture
def bundle(client, tmp_path):
    write_bundle(client, "sqlite", "shop", tmp_path / "bundle")
    (tmp_path / "secret.md").write_text("hidden")
    (tmp_path / "bundle/link.md").symlink_to(tmp_path / "secret.md")
    return tmp_path / "bundle"


def test_a_bundles_pages(client, dialect, tmp_path):
    write_bundle(client, dialect, "shop", tmp_path)
    pages = {path.stem: path.read_text() for path in tmp_path.rglob("*.md")}
    assert {yaml.safe_load(page.split("---\n")[1])["type"] for page in pages.values()} == {
        "Database",
        "Table",
    }
    assert "item_id refers to [item](item.md)" in pages["sale"]
    assert "| 1 | 2 | 5 | 9 | 5 (2) |" in pages["item"]


def test_every_tool_over_stdio(bundle):
    async def drive():
        arguments = ["mcp", "--bundle", str(bundle), "--max-output", "400"]
        async with mcp.Client(
            mcp.StdioServerParameters(command=CLIENT, args=arguments, env=dict(os.environ))
        ) as session:
            used = set()

            async def use(tool, fails=False, **arguments):
                result = await session.call_tool(tool, arguments)
                used.add(tool)
                assert result.is_error == fails, result
                return result.content[0].text

            assert "shop" in await use("list_databases")
            assert "[Cut: 400 of" in await use("read_schema", **SHOP)
            assert "nearest" in await use(
                "open_sandbox", fails=True, dialect="sqlite", db_id="shoq"
            )
            box = {"sandbox_id": await use("open_sandbox", **SHOP)}
            await use("checkpoint", **box, name="a")
            assert "10 rows affected" in await use("run_sql", **box, sql="DELETE FROM digit")
            await use("restore", **box, name="a")
            assert "only the first 3 rows" in await use(
                "run_sql", **box, sql="SELECT * FROM digit", max_rows=3
            )
            assert "relation=digit" in await use("explain", **box, sql="SELECT * FROM digit")
            await use("run_sql", fails=True, sandbox_id="../runs", sql="")
            await use("close_sandbox", **box)
            assert "link.md" not in await use("list_pages")
            assert "# sale" in await use("read_page", path="/tables/sale.md")
            for path in ("../secret.md", "link.md", str(bundle.parent / "secret.md")):
                await use("read_page", fails=True, path=path)
            assert (
                await use("glob_pages", pattern="**/s*.md") == "tables/sale.md: 3 rows of 3 columns"
            )
            assert (await use("grep_pages", text="AXE")).startswith("tables/item.md:")
            assert "tables/sale.md" in await use("backlinks", path="tables/item.md")
            assert (await use("search_pages", query="prices")).startswith("tables/sale.md")
            assert used == {tool.name for tool in (await session.list_tools()).tools}

    asyncio.run(drive())


def test_bundle_only_over_http(bundle):
    port = free_port()

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    async def names():
        async with mcp.Client(f"http://127.0.0.1:{port}/mcp") as session:
            return {tool.name for tool in (await session.list_tools()).tools}

    with subprocess.Popen(
        [CLIENT, "mcp", "--bundle", bundle, "--bundle-only", "--port", str(port)]
    ) as server:
        try:
            wait_until(listens, "it listens")
            assert asyncio.run(names()) == {
                "list_pages",
                "read_page",
                "glob_pages",
                "grep_pages",
                "backlinks",
                "search_pages",
            }
        finally:
            server.kill()
