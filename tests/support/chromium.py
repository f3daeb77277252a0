"""A coder at the review page, in real Chromium."""

import os
import shutil
import threading
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from codalta_worker.web.server import bind, create_server
from tests.support.needs import missing
from tests.support.review import codebook, service_of
from tests.support.servers import PATIENCE, wait_for
from tests.support.service import TOKEN


@contextmanager
def launch():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or missing("chromium")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, chromium_sandbox=os.geteuid() != 0)


@contextmanager
def serve(desk):
    """The address of a real HTTP server over a desk's ledger."""
    server = create_server(service_of(desk))
    server.config.app.state.codebook = codebook()
    with bind(desk.settings.model_copy(update={"host": "127.0.0.1", "http_port": 0})) as listener:
        url, thread = (
            f"http://127.0.0.1:{listener.getsockname()[1]}",
            threading.Thread(target=server.run, args=[[listener]]),
        )
        thread.start()
        try:
            wait_for(lambda: server.started, "the page's server")
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def at_work(chromium, desk):
    """A coder at the desk's worklist. The page must raise no error, and ask nothing of another server."""
    with serve(desk) as url:
        coder = Coder(chromium, url)
        yield coder
        coder.page.close()
    assert coder.troubles == []


class Coder:
    def __init__(self, chromium, url):
        self.page, self.troubles = chromium.new_page(viewport={"width": 1366, "height": 768}), []
        self.page.set_default_timeout(1000 * PATIENCE)
        self.page.on("pageerror", lambda error: self.troubles.append(error))
        self.page.on("request", lambda sent: sent.url.startswith(url) or self.troubles.append(sent.url))
        self.page.goto(f"{url}/review")
        self.page.get_by_label("Token de la API").fill(TOKEN)
        self.press("Enter")
        expect(self.page.locator("tbody a:focus")).to_be_visible()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def open(self, number):
        self.press("/")
        self.type(f"{number}\n")
        expect(self.chosen).to_be_focused()

    @property
    def chosen(self):
        return self.page.locator(".line[aria-current]")

    def line(self, code):
        return self.page.locator(f'.line[data-code="{code}"]')

    def go_to(self, code):
        expect(self.page.locator("body.waiting")).to_have_count(0)
        codes = self.page.locator(".line").evaluate_all("lines => lines.map(line => line.dataset.code)")
        steps = codes.index(code) - codes.index(self.chosen.get_attribute("data-code"))
        self.press(*["ArrowDown"] * steps, *["ArrowUp"] * -steps)

    def sign(self):
        self.await_saving()
        self.press("f")
        expect(self.page.get_by_role("dialog")).to_be_visible()
        self.press("Enter")
        expect(self.page.locator("#standing")).to_contain_text("Firmado")

    def await_saving(self):
        expect(self.page.locator('body.waiting, #work[aria-busy="true"]')).to_have_count(0)

    def await_choice(self, code):
        expect(self.chosen).to_have_attribute("data-code", code)
