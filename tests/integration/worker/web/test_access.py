import pytest

from codalta.errors import InputError
from codalta_worker.ledger import tables
from codalta_worker.ledger.database import now
from codalta_worker.settings import Settings, variable
from tests.support.desk import open_desk
from tests.support.fake_oidc import CLIENT_ID, CLIENT_SECRET, FakeProvider, new_key
from tests.support.messages import mdm
from tests.support.review import open_browser, problem
from tests.support.service import TOKEN

CLIENT = {"oidc_client_id": CLIENT_ID, "oidc_client_secret": CLIENT_SECRET, "oidc_group": "codificacion"}
CLIENT |= {"public_url": "http://localhost"}
MARKUP = '<script>alert("asma")</script><img src=x>'


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/ledger.sqlite3"


@pytest.fixture
def stranger(desk):
    desk.take(mdm("Tiene asma."))
    with open_browser(desk, signed_in=False) as opened:
        yield opened


@pytest.fixture(scope="module")
def provider():
    with FakeProvider() as started:
        yield started


def sent_away(browser):
    return browser.get("/review/sign-in", params={"next": "/review/1"}, follow_redirects=False).headers["location"]


def test_nothing_is_shown_or_changed_without_signing_in(stranger):
    assert stranger.sign_in("wrong").status_code == 401
    for path in ("/review", "/review/1", "/review/next"):
        assert stranger.get(path).url.path == "/review/sign-in"
        assert stranger.get(path, headers={"Accept": "*/*", "Authorization": "Bearer wrong"}).status_code == 401
    for path in ("/review/1", "/review/find", "/review/catalogue"):
        assert stranger.post(path, data={"action": "sign", "version": 1, "kind": "diagnosis"}).status_code == 401


def test_the_token_signs_in_and_is_taken_as_a_bearer(stranger):
    form = {"action": "accept", "code": "J45.909", "version": 1}
    assert stranger.post("/review/1", data=form, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    page = stranger.get("/review/sign-in", params={"next": "//elsewhere.invalid/review"})
    page = stranger.post("/review/sign-in", data={"token": f" {TOKEN}\n", "csrf": stranger.field(page, "csrf")})
    assert (page.status_code, page.url) == (200, "http://localhost/review")
    stranger.post("/review/sign-out", data={"csrf": stranger.field(page, "csrf")})
    assert stranger.get("/review/1").url.path == "/review/sign-in"


@pytest.mark.parametrize("csrf", [{}, {"csrf": ""}, {"csrf": "guessed"}])
def test_a_form_from_another_site_is_refused(desk, stranger, csrf):
    assert stranger.post("/review/sign-in", data={"token": TOKEN} | csrf).status_code == 403
    stranger.sign_in()
    form = {"action": "reject", "code": "J45.909", "version": 1}
    assert stranger.post("/review/1", data=form | csrf).status_code == 403
    assert desk.rows(tables.reviews)[0].decisions == ()


def test_a_senders_text_stays_text(desk, browser):
    desk.take(mdm(MARKUP, document=MARKUP, visit=MARKUP))
    for page in (browser.get("/review"), browser.change(1, "add", new_code="I10", start=0, end=len(MARKUP))):
        assert "&lt;script&gt;" in page.text
        assert "<script>" not in page.text
        assert "<img" not in page.text
        assert page.headers["content-security-policy"].startswith("default-src 'self';")
        assert page.headers["cache-control"] == "no-store"


def test_bad_requests_get_a_page_that_says_so(browser):
    paths = ["/review/7", "/review/99999999999", "/review?page=0", "/review?since=0001-01-01", "/review/callback"]
    assert [browser.get(path).status_code for path in paths] == [404, 400, 400, 400, 404]
    assert "demasiado grande" in problem(browser.post("/review/sign-in", data={"token": "x" * 20_000}))


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("groups", {"groups": ["otro", "codificacion"]}),
        ("groups", {"groups": "codificacion"}),
        ("realm_access.roles", {"realm_access": {"roles": ["codificacion"]}}),
    ],
)
def test_the_provider_names_the_person_who_decides(tmp_path, fake, provider, claim, claims):
    chosen = CLIENT | {"oidc_issuer": provider.url, "oidc_groups_claim": claim}
    with open_desk(tmp_path, fhir_url=fake.url, **chosen) as desk, open_browser(desk, signed_in=False) as browser:
        desk.take(mdm("Tiene asma."))
        page = browser.get(
            provider.authorise(sent_away(browser), name="PRUEBA DOS", preferred_username="pdos", **claims)
        )
        assert page.url.path == "/review/1"
        browser.change(1, "accept", page, code="J45.909")
        desk.take()
        assert {"display": "PRUEBA DOS (pdos)"} in [each["agent"][0]["who"] for each in fake.of_type("Provenance")]
        assert {entry.account.split()[1] for entry in desk.rows(tables.audit)} == {"u1"}
        browser.post("/review/sign-out", data={"csrf": browser.field(page, "csrf")})
        assert "prompt=login" in sent_away(browser)


def test_with_a_provider_only_its_coders_get_in(tmp_path, provider):
    with (
        open_desk(tmp_path, oidc_issuer=provider.url, **CLIENT) as desk,
        open_browser(desk, signed_in=False) as browser,
        open_browser(desk, signed_in=False) as other,
    ):
        assert "no pertenece" in problem(
            browser.get(provider.authorise(sent_away(browser), groups=["codificacion-no"]))
        )
        assert other.get(provider.authorise(sent_away(browser), groups=["codificacion"])).status_code == 403
        flaws = [{"nonce": "old"}, {"aud": "other"}, {"iss": "https://other.invalid"}, {"exp": 1}, {"key": new_key()}]
        for flaw in flaws:
            refusal = browser.get(provider.authorise(sent_away(browser), groups=["codificacion"], **flaw))
            assert (refusal.status_code, "No se ha podido" in problem(refusal)) == (403, True), flaw
        for each in (browser, other):
            assert each.get("/review", headers={"Accept": "*/*", "Authorization": f"Bearer {TOKEN}"}).status_code == 401


def test_a_provider_that_is_down_is_named_as_the_cause(tmp_path, fake):
    fake.down = True
    with open_desk(tmp_path, oidc_issuer=fake.url, **CLIENT) as desk, open_browser(desk, signed_in=False) as browser:
        assert "proveedor de identidad" in problem(browser.get("/review"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"oidc_group": ""}, "OIDC_GROUP"),
        ({"oidc_issuer": ""}, "OIDC_ISSUER"),
        ({"oidc_issuer": "http://idp.invalid"}, "https://"),
        ({"public_url": "https://codalta.invalid/review"}, "PUBLIC_URL"),
    ],
)
def test_half_a_sign_in_setup_stops_the_service(monkeypatch, change, named):
    for name, value in (CLIENT | {"oidc_issuer": "https://idp.invalid"} | change).items():
        monkeypatch.setenv(variable(name), value)
    with pytest.raises(InputError, match=named):
        Settings.load()


def test_a_kept_cookie_is_useless_after_signing_out_from_any_tab(desk, browser):
    desk.take(mdm("Tiene asma."))
    first_tab = {"csrf": browser.field(browser.get("/review"), "csrf")}
    for _ in range(2):
        page = browser.get("/review/1")
        with open_browser(desk, signed_in=False) as thief:
            thief.cookies.update(browser.cookies)
            assert thief.get("/review/1").url.path == "/review/1"
            assert "cerrado la sesión" in problem(browser.post("/review/sign-out", data=first_tab))
            assert thief.get("/review/1", headers={"Accept": "*/*"}).status_code == 401
            thief.change(1, "accept", page, status=401, code="J45.909")
        browser.sign_in()


def test_a_session_ends_by_itself(desk, browser):
    with desk.ledger.write() as connection:
        connection.execute(tables.sessions.update().values(expires_at=now(connection)))
    assert browser.get("/review").url.path == "/review/sign-in"
