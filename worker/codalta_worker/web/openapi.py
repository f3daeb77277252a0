"""Puts routes under /api, behind the token, with an OpenAPI description that also says which filters there are."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.security import HTTPBearer

from codalta_worker.web.service import require_token

_PREFIX = "/api"
# It only names the scheme in the description.
_BEARER = HTTPBearer(auto_error=False, description="CODALTA_API_TOKEN")

_own = APIRouter()


def install(app: FastAPI, *routers: APIRouter) -> None:
    described = FastAPI(title="Codalta", version=version("codalta"), openapi_url=None)
    guards = [Depends(_BEARER), Depends(require_token), Depends(_refuse_unknown_filters)]
    for router in (*routers, _own):
        for each in (app, described):
            each.include_router(router, prefix=_PREFIX, dependencies=guards)
    app.state.describe = described.openapi


@_own.get("/openapi.json")
def describe(request: Request) -> dict[str, Any]:
    """This description."""
    description: dict[str, Any] = request.app.state.describe()
    return description


def _refuse_unknown_filters(request: Request) -> None:
    """A misspelt filter would otherwise be ignored, and everything be listed or released."""
    given = [name for name, _ in request.query_params.multi_items()]
    if not given:
        return
    path = _PREFIX + request.scope["route"].path_format.removeprefix(_PREFIX)
    parameters = describe(request)["paths"][path][request.method.lower()].get("parameters", [])
    known = [each["name"] for each in parameters if each["in"] == "query"]
    if unknown := [name for name in given if name not in known]:
        raise HTTPException(
            422, f"there is no filter {unknown[0][:40]!r}; this route takes {', '.join(known) or 'none'}"
        )
    if len(set(given)) < len(given):
        raise HTTPException(422, "a filter is given twice")
