"""Tools over a knowledge bundle: a folder of Markdown pages."""

import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from sqlsandbox_client.errors import UsageError
from sqlsandbox_client.ranking import Bm25, best_first

_LINK = re.compile(r"\]\(<?([^)\s>#]+)")
_LARGEST_PAGE = 8 * 2**20
_RESULTS = 10


class BundleTools:
    """The pages are read once, here. A tool's path is only ever a key, so none can leave."""

    def __init__(self, folder: Path) -> None:
        root = folder.resolve()
        self._pages = {
            file.relative_to(root).as_posix(): file.read_text("utf-8-sig", errors="replace")
            for file in sorted(root.rglob("*.md"))
            if file.resolve().is_relative_to(root) and file.is_file()
            if file.stat().st_size <= _LARGEST_PAGE
        }
        if not self._pages:
            raise UsageError(f"{folder} is not a bundle: it has no Markdown pages.")
        self._index = Bm25([f"{path} {page}" for path, page in self._pages.items()])

    def all(self) -> list[Callable[..., str]]:
        return [
            *(self.list_pages, self.read_page, self.glob_pages),
            *(self.grep_pages, self.backlinks, self.search_pages),
        ]

    def list_pages(self, folder: str = "") -> str:
        """List the knowledge bundle's pages, or those in one folder. Start from index.md."""
        prefix = f"{folder.strip('/')}/" if folder.strip("/.") else ""
        return self._listed([path for path in self._pages if path.startswith(prefix)])

    def read_page(self, path: str, from_line: int = 1) -> str:
        """Read a page of the bundle."""
        return "\n".join(self._pages[self._known(path)].splitlines()[max(from_line, 1) - 1 :])

    def glob_pages(self, pattern: str) -> str:
        """List the pages whose paths match a pattern such as tables/*order*."""
        forms = [pattern.lstrip("/").replace("**/", folders).lower() for folders in ("", "*/")]
        return self._listed(
            [path for path in self._pages if any(fnmatchcase(path.lower(), f) for f in forms)]
        )

    def grep_pages(self, text: str) -> str:
        """Find the lines that hold a text, ignoring case. Separate alternatives with |."""
        wanted = [each.strip().lower() for each in text.split("|") if each.strip()]
        found = (
            f"{path}:{number}: {line}"
            for path, page in self._pages.items()
            for number, line in enumerate(page.splitlines(), 1)
            if any(each in line.lower() for each in wanted)
        )
        return "\n".join(found) or "No line holds that."

    def backlinks(self, path: str) -> str:
        """List the pages that link to a page."""
        target = self._known(path)
        return self._listed([source for source in self._pages if target in self._links_in(source)])

    def search_pages(self, query: str) -> str:
        """List the pages that best match some words, the best first."""
        scores, paths = self._index.scores(query), list(self._pages)
        return self._listed([paths[n] for n in best_first(scores)[:_RESULTS] if scores[n]])

    def _known(self, path: str) -> str:
        plain = posixpath.normpath(path.lstrip("/"))
        for key in (plain, unquote(plain), f"{plain}.md"):
            if key in self._pages:
                return key
        raise UsageError(f"The bundle has no page {path:.200}. Try list_pages or search_pages.")

    def _links_in(self, path: str) -> set[str]:
        here = posixpath.dirname(f"/{path}")
        links = map(unquote, _LINK.findall(self._pages[path]))
        return {posixpath.normpath(posixpath.join(here, link)).lstrip("/") for link in links}

    def _listed(self, paths: list[str]) -> str:
        def summary(path: str) -> str:
            found = re.search(r"(?m)^description: *(.*)", self._pages[path][:2000])
            return f"{path}: {found[1].strip(chr(34))}" if found else path

        return "\n".join(map(summary, paths)) or "No page matches."
