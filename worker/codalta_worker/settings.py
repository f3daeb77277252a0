"""Every setting, read from `CODALTA_*` environment variables. docs/settings.md lists them."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from codalta.errors import InputError

PREFIX = "CODALTA_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("codalta-data")
    site_dir: Path = Field(default_factory=lambda given: given["data_dir"] / "site")
    pack: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @classmethod
    def load(cls) -> Self:
        """The environment's settings. An error names the variable and not its value, which may be a secret."""
        try:
            return cls()
        except ValidationError as error:
            problems = [
                f"{PREFIX}{str(problem['loc'][0]).upper()}: {problem['msg']}" if problem["loc"] else problem["msg"]
                for problem in error.errors()
                if problem["type"] != "default_factory_not_called"
            ]
            raise InputError("; ".join(problems).replace("Value error, ", "")) from None
