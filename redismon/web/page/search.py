"""What the reader asked the page for."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from redismon.facts.text import printable
from redismon.report.result import DeploymentReport

LONGEST_QUERY = 300


class Search:
    """Part of an address, a deployment's name or a label. A whole name matches only itself."""

    def __init__(self, query: Mapping[str, str], deployments: Sequence[DeploymentReport]) -> None:
        self.text = printable(query.get("q", "").strip()[:LONGEST_QUERY])
        page = query.get("page", "")
        self.page = max(int(page), 1) if page.isascii() and page.isdigit() and len(page) < 7 else 1
        self._needle = self.text.casefold()
        self._is_name = any(printable(each.name) == self.text for each in deployments)

    def covers(self, deployment: DeploymentReport) -> bool:
        """Whether everything in the deployment is wanted."""
        if self._is_name:
            return printable(deployment.name) == self.text
        labels = (f"{name}={value}" for name, value in deployment.labels.items())
        return not self.text or self.finds(deployment.name, *labels)

    def finds(self, *texts: str | None) -> bool:
        if self._is_name or not self.text:
            return False
        return any(text and self._needle in printable(text).casefold() for text in texts)


def link_to(text: str, page: int = 1) -> str:
    """Relative, so that the page works under a proxy's path."""
    query = {"q": printable(text), "page": str(page) if page > 1 else ""}
    return "?" + urlencode({name: value for name, value in query.items() if value})
