"""Version 0.1 gave most codes an English title, and ledgers keep what it gave."""

from functools import lru_cache

from codalta.codes import Kind
from codalta.terminology import bundled
from codalta.terminology.code_sets import REMEMBERED_CODES
from codalta.terminology.notation import bare
from codalta.terminology.titles import diagnoses, procedures


@lru_cache(REMEMBERED_CODES)
def in_spanish(code: str, kind: Kind, title: str | None) -> str | None:
    """A stored title as it is, unless it is the code's English one."""
    if not title:
        return title
    if kind is Kind.DIAGNOSIS:
        return diagnoses.spanish_title(title) if title == bundled.tabular_list().title(bare(code)) else title
    # A prefix had the words that its codes' titles start with.
    is_english = any(english.startswith(title) for english in bundled.procedure_titles(bare(code)).values())
    return procedures.spanish_title(bare(code)) if is_english else title
