"""The device, the pack and the site folder, loaded as a coding worker loads them."""

from collections.abc import Iterator

from codalta.errors import InputError
from codalta.mentions.neural.runner import uses_gpu
from codalta_worker.doctor.finding import Finding, failed, ok, warning
from codalta_worker.settings import Settings
from codalta_worker.stages.coding import load_coders

_SAMPLE = "DIAGNÓSTICO PRINCIPAL\nNeumonía.\n\nOTROS DIAGNÓSTICOS\nHipertensión arterial."


def check_device(settings: Settings) -> Iterator[Finding]:
    if settings.method == settings.backfill_method == "lexicon":
        yield ok("the CPU, which is all that the lexicon uses")
        return
    try:
        yield ok("a CUDA GPU" if uses_gpu(settings.device) else "the CPU")
    except InputError as error:
        yield failed(
            error, "Use the GPU image or the `gpu` extra where `nvidia-smi` lists a GPU, or set CODALTA_DEVICE=cpu."
        )


def check_pack(settings: Settings) -> Iterator[Finding]:
    try:
        coding = load_coders(settings)[settings.method].code(_SAMPLE)
    except InputError as error:
        yield failed(
            error,
            "Mend what that names: CODALTA_PACK (a whole folder from `codalta train`, or unset for the shipped pack), "
            "a file under CODALTA_SITE_DIR, or the device.",
        )
        return
    name = f"{settings.pack or 'the shipped pack'} ({coding.pack})"
    if settings.site:
        name += f", with the site folder {settings.site},"
    if coding.proposed:
        yield ok(f"{name} coded a sample as {', '.join(code.code for code in coding.proposed)}")
    else:
        yield warning(f"{name} proposed nothing for a sample of pneumonia", "Score it with `codalta evaluate`.")
