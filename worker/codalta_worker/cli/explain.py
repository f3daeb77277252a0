"""`codalta explain`."""

from pathlib import Path
from typing import Annotated

import typer

from codalta.codes import Kind
from codalta.errors import InputError

commands = typer.Typer()


@commands.command()
def explain(
    code: Annotated[str, typer.Argument(help="A diagnosis or procedure code, such as I50.9.", show_default=False)],
    pack: Annotated[Path | None, typer.Option(help="The pack to look in. Default: the one in use.")] = None,
) -> None:
    """Show the phrases that a pack has learnt for a code, and their weights."""
    from codalta.pack import Pack
    from codalta.terminology.catalogue import Catalogue
    from codalta.terminology.notation import bare, spell
    from codalta_worker.cli.discharges import print_table
    from codalta_worker.settings import Settings

    settings = Settings.load()
    loaded = Pack.load(pack or settings.pack)
    knowledge = loaded.history.keyphrases if loaded.history else loaded.keyphrases
    if knowledge is None:
        raise InputError("this pack has no keyphrases; `codalta train` learns them from a table of coded reports")
    found = {kind: phrases for kind in Kind if (phrases := knowledge.explain(spell(code, kind), kind))}
    if not found:
        linked = (knowledge.codes[column][1] for column in sorted(set(knowledge.links.code.tolist())))
        near = [other for other in linked if other[:3] == bare(code)[:3]][:10]
        hint = f"; it has some for {', '.join(near)}" if near else ""
        raise InputError(f"the pack has no keyphrases for {code.strip().upper()}{hint}")
    catalogue = Catalogue.load(settings.site)
    for kind, phrases in found.items():
        title = catalogue.spanish_title(code, kind) or catalogue.english_title(code, kind) or kind
        typer.echo(f"{spell(code, kind)}  {title}")
        rows = [
            (p.text, p.section, f"{p.weight:.1f}", f"{p.strength:.2f}", f"{p.together} of {p.with_phrase}")
            for p in phrases
        ]
        print_table(("Phrase", "Section", "Weight", "Strength", "Reports"), rows)
    typer.echo("Weight: ln(0.01 / p). Strength: from 0 to 1, after the code's other phrases have had their credit.")
    typer.echo("Reports: how many of those with the phrase carried the code.")
