"""`codalta explain`: the terms and learnt phrases that lead to a code."""

from typing import TYPE_CHECKING, Annotated

import typer

from codalta.codes import Kind
from codalta.errors import InputError
from codalta_worker.cli.arguments import PackFolder, SiteFolder
from codalta_worker.cli.scores import print_table

if TYPE_CHECKING:
    from codalta.mentions.keyphrases import Keyphrase

commands = typer.Typer()

_MOST_SHOWN = 20
_MOST_NEARBY = 10
_LEGEND = """Section: where the phrase counts. Weight: ln(0.01 / p), so more is less likely to be chance.
Strength: from 0 to 1, after the code's other phrases have had their credit.
Reports: how many of those with the phrase carried the code."""


@commands.command()
def explain(
    code: Annotated[
        str, typer.Argument(help='A code such as I50.9, or its words: "insuficiencia cardiaca".', show_default=False)
    ],
    pack: PackFolder = None,
    site: SiteFolder = None,
) -> None:
    """Show the words that lead to a code: the vocabulary's terms, and the phrases that a pack has learnt."""
    from codalta.mentions.vocabulary import Vocabulary
    from codalta.pack import Pack
    from codalta.terminology.catalogue import Catalogue
    from codalta.terminology.notation import spell
    from codalta_worker.settings import Settings

    settings = Settings.load()
    loaded = Pack.load(pack or settings.pack)
    knowledge = loaded.history.keyphrases if loaded.history else loaded.keyphrases
    catalogue = Catalogue.load(site or settings.site)
    vocabulary = Vocabulary.load(site or settings.site, catalogue)
    linked = {knowledge.codes[column] for column in knowledge.links.code.tolist()} if knowledge else set()
    known = linked | {(term.kind, term.code) for term in vocabulary}
    named = [(kind, spell(code, kind)) for kind in Kind if (kind, spell(code, kind)) in known]
    named = named or [(kind, each) for kind in Kind for each in sorted(vocabulary.codes_named(code, kind))]
    if not named:
        category = code.strip().upper()[:3]
        near = sorted(other for _, other in known if other[:3] == category)[:_MOST_NEARBY]
        hint = f"; there are some for {', '.join(near)}" if near else ""
        raise InputError(f"neither the vocabulary nor the pack has words for {code.strip()}{hint}")
    for kind, each in named:
        typer.echo(f"{each}  {catalogue.spanish_title(each, kind) or kind}")
        terms = dict.fromkeys(term.text for term in vocabulary if (term.kind, term.code) == (kind, each))
        typer.echo(f"Vocabulary: {', '.join(terms) or 'none'}")
        _print_phrases(knowledge.explain(each, kind) if knowledge else [])


def _print_phrases(phrases: list["Keyphrase"]) -> None:
    """Print each phrase once, for the section in which it is strongest."""
    from codalta.mentions.keyphrases import AFFIRMED, MENTIONED

    if not phrases:
        typer.echo("Learnt phrases: none")
        return
    strongest: dict[str, Keyphrase] = {}
    for phrase in phrases:
        strongest.setdefault(phrase.text, phrase)
    sections = {AFFIRMED: "any, if affirmed", MENTIONED: "any"}
    rows = [
        (
            phrase.text,
            sections.get(phrase.section, phrase.section.replace("_", " ")),
            f"{phrase.weight:.1f}",
            f"{phrase.strength:.2f}",
            f"{phrase.together} of {phrase.with_phrase}",
        )
        for phrase in strongest.values()
    ]
    print_table(("Learnt phrase", "Section", "Weight", "Strength", "Reports"), rows[:_MOST_SHOWN])
    if len(rows) > _MOST_SHOWN:
        typer.echo(f"Weaker phrases not shown: {len(rows) - _MOST_SHOWN}.")
    typer.echo(_LEGEND)
