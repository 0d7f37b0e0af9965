"""A webhook that counts pages as the person on call would."""

from tests.inbox import Inbox

TOKEN = "s3cret-admin-token"


class Pager:
    def __init__(self, lab):
        self._inbox = lab.enter_context(Inbox())
        self.settings = {"webhook": {"urls": [self._inbox.url]}, "web": {"admin_token": TOKEN}}

    @property
    def pages(self):
        """Each alert at the moment when it began to fire."""
        pages, told = [], set()
        for body in self._inbox.taken:
            firing = [alert for alert in body["alerts"] if alert["status"] == "firing"]
            pages += [alert for alert in firing if alert["fingerprint"] not in told]
            told = {alert["fingerprint"] for alert in firing}
        return pages

    @property
    def resolutions(self):
        return sum(body["status"] == "resolved" for body in self._inbox.taken)

    def only_incident(self):
        """Its last page."""
        __tracebackhide__ = True
        pages = self.pages
        severities = [page["labels"]["severity"] for page in pages]
        assert severities in (["warning"], ["critical"], ["warning", "critical"]), pages
        assert len({page["generatorURL"] for page in pages}) == 1, pages
        return pages[-1]

    def assert_resolves_once(self, daemon):
        __tracebackhide__ = True
        pages = len(self.pages)
        daemon.wait(lambda: self.resolutions, "the resolution")
        daemon.wait_healthy()
        daemon.observe(4)
        assert (len(self.pages), self.resolutions) == (pages, 1)
