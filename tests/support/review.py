"""The review page over a desk's ledger, in this process."""

import html
import re
from contextlib import contextmanager
from functools import cache

from fastapi.testclient import TestClient

from codalta_worker.review.codebook import Codebook
from codalta_worker.web.app import create_app
from codalta_worker.web.service import Service
from tests.support.service import TOKEN


@cache
def codebook():
    """One for all the tests, since it takes seconds to fill."""
    return Codebook(None)


class _FakeWorkers:
    """The test steps the desk itself."""

    def nudge(self):
        pass


class Browser(TestClient):
    def field(self, page, name):
        return re.search(rf'(?:name="{name}" value|data-{name})="([^"]*)"', page.text)[1]

    def sign_in(self, token=TOKEN):
        return self.post("/review/sign-in", data={"token": token, "csrf": self.field(self.get("/review"), "csrf")})

    def change(self, document, action, seen=None, status=200, **fields):
        """`seen` is the page on which the change is made; by default, a fresh one."""
        seen = seen or self.get(f"/review/{document}")
        fields |= {"action": action, "version": self.field(seen, "version"), "csrf": self.field(seen, "csrf")}
        page = self.post(f"/review/{document}", data=fields)
        assert page.status_code == status, problem(page)
        return page

    def sign(self, document, principal, *others):
        """Overrides every doubtful edit."""
        page = self.change(document, "principal", code=principal)
        for code in (principal, *others):
            page = self.change(document, "poa", page, code=code, poa="S")
        return self.change(document, "sign", page, overrides=" ".join(doubts(page)))

    def stays(self, **filters):
        answer = self.get("/api/stays", params=filters, headers={"Authorization": f"Bearer {TOKEN}"})
        assert answer.status_code == 200, answer.text
        return answer.json()["stays"]

    def listed(self, **filters):
        return ids(self.get("/review", params=filters))


def ids(page):
    assert page.status_code == 200
    return [int(found) for found in re.findall(r'<th scope="row"><a href="/review/(\d+)"', page.text)]


def problem(page):
    found = re.search(r'id="problem"[^>]*>([^<]*)', page.text)
    return found and html.unescape(found[1])


def doubts(page):
    return re.findall(r'name="override" value="([^"]+)"', page.text)


def standings(page):
    return dict(re.findall(r'<li id="\w+-([^"]+)" class="line (\w+)"', page.text))


def service_of(desk):
    return Service(settings=desk.settings, ledger=desk.ledger, workers=_FakeWorkers(), token=TOKEN)


@contextmanager
def open_browser(desk, *, signed_in=True):
    app = create_app(service_of(desk))
    app.state.codebook = codebook()
    with Browser(app, "http://localhost", headers={"Accept": "text/html"}) as browser:
        if signed_in:
            browser.sign_in()
        yield browser
