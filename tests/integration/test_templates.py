"""What a real Alertmanager sends to Slack and by e-mail, with the shipped templates."""

import email.policy
import html
import json
import socketserver
import threading
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import yaml

from redismon.demo.lab.process import wait_until
from tests.inbox import Inbox
from tests.integration.stack import CONFIG, Alertmanager
from tests.live.groups import break_link

MARKUP = "<!channel> <b>a&b</b>"


class Mailbox(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Smtp)
        self.mails = []


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n")).replace(b"\n..", b"\n.")
                self.server.mails.append(
                    email.message_from_bytes(text, policy=email.policy.default)
                )
            self.wfile.write(b"221 bye\r\n" if line.startswith(b"QUIT") else b"250 ok\r\n")


@pytest.fixture
def stack(lab):
    slack, mailbox = lab.enter_context(Inbox()), lab.enter_context(Mailbox())
    threading.Thread(target=mailbox.serve_forever, args=(0.02,), daemon=True).start()
    lab.callback(mailbox.shutdown)
    (url_file := lab.directory() / "slack.url").write_text(slack.url)
    _, to_slack, by_mail = yaml.safe_load((CONFIG / "alertmanager.yml").read_text())["receivers"]
    to_slack["slack_configs"][0]["api_url_file"] = str(url_file)
    smarthost = f"127.0.0.1:{mailbox.server_address[1]}"
    by_mail["email_configs"][0] |= {"smarthost": smarthost, "require_tls": False}
    receivers = [to_slack | by_mail | {"name": "on-call"}]
    return Alertmanager(lab).start(receivers=receivers), slack, mailbox


def body_of(mail):
    return mail.get_body(("html",)).get_content()


@pytest.mark.seconds(20)
def test_a_page_shows_its_summary_cause_and_link_as_text(lab, watch, stack):
    alertmanager, slack, mailbox = stack
    master = lab.server()
    replica = lab.replica(master)
    daemon = watch(master, deployment={"name": MARKUP}, alertmanager={"urls": [alertmanager.url]})
    daemon.wait_healthy()
    break_link(replica)
    daemon.wait(lambda: slack.taken and mailbox.mails, "both messages")
    [message], mail = slack.taken[0]["attachments"], mailbox.mails[0]
    link = alertmanager.alerts()[0]["annotations"]["incident"]

    assert message["title_link"] == link
    assert f'href="{link}"' in body_of(mail)
    for text in (message["text"], body_of(mail)):
        assert replica.address in text and link in text
        assert "the master refuses its credentials" in text
    assert html.escape(MARKUP) in message["title"] and html.escape(MARKUP) in body_of(mail)
    assert mail["Subject"].startswith(f"[FIRING] RedisLinkDown {MARKUP}")
    assert "What to do" in body_of(mail)

    replica.configure(masteruser="", masterauth="")
    daemon.wait(lambda: mailbox.mails[-1]["Subject"].startswith("[ENDED]"), "its end")
    assert "What to do" not in body_of(mailbox.mails[-1])


def test_no_annotation_becomes_markup(stack):
    alertmanager, slack, mailbox = stack
    names = ("summary", "description", "evidence", "effects", "advice", "incident", "runbook")
    labels = dict.fromkeys(("alertname", "deployment", "severity"), f"{MARKUP}\nBcc: a@example.com")
    annotations = dict.fromkeys(names, MARKUP)
    alerts = [{"labels": labels | {"node": str(n)}, "annotations": annotations} for n in range(7)]
    request = Request(f"{alertmanager.url}/api/v2/alerts", json.dumps(alerts).encode())
    request.add_header("Content-Type", "application/json")
    build_opener(ProxyHandler({})).open(request, timeout=30).close()
    wait_until(lambda: "5 of 7 firing" in str(slack.taken) and mailbox.mails, "both messages")

    [message], mail = slack.taken[-1]["attachments"], mailbox.mails[0]
    assert "<" not in str(message) and not message.get("title_link")
    assert message["text"].count(html.escape(MARKUP)) == 5 * 4
    assert "text" not in message["mrkdwn_in"]
    assert "<b>" not in body_of(mail) and "href" not in body_of(mail)
    assert mail["Bcc"] is None
