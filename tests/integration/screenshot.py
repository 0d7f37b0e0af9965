"""`make screenshot`: takes the manual's picture of the status page, with real servers."""

import shutil

from playwright.sync_api import sync_playwright

from redismon.demo.lab.lab import Lab
from tests.live.harness import Daemon, redismon
from tests.live.pager import Pager
from tests.live.test_paging import server_on


def main():
    with Lab() as lab:
        caches = [server_on(lab, "127.0.0.2") for _ in range(2)]
        server_on(lab, "127.0.0.3", caches[0])
        master = server_on(lab, "127.0.0.4")
        replicas = [server_on(lab, f"127.0.0.{host}", master) for host in (5, 6)]
        deployments = [
            {"name": "cache", "targets": [each.address for each in caches]},
            {"name": "payments", "targets": [master.address], "labels": {"team": "billing"}},
        ]
        pager = Pager(lab)
        daemon = lab.enter_context(
            Daemon(lab, defaults=True, deployments=deployments, **pager.settings)
        )
        daemon.wait_healthy()
        window = ["--node", replicas[0], "--for", "30m", "--reason", "kernel upgrade"]
        redismon("maintenance", "start", "--config", daemon.config_file, *window)
        daemon.observe(30)
        for server in caches:
            server.kill()
        daemon.wait_firing("link_down")
        daemon.observe(6)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 900})
            page.goto(f"http://{daemon.listen}/")
            page.screenshot(path="docs/status-page.png")


if __name__ == "__main__":
    main()
