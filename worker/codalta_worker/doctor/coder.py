"""The device, the pack and the site folder."""

from collections.abc import Iterator

from codalta.coder import Coder
from codalta.errors import InputError
from codalta.mentions.neural.runner import uses_gpu
from codalta.pack import Pack
from codalta_worker.doctor.finding import Finding, failed, ok, warning
from codalta_worker.settings import Settings

_SAMPLE = "DIAGNÓSTICO PRINCIPAL\nNeumonía.\n\nOTROS DIAGNÓSTICOS\nHipertensión arterial."


def check_device(settings: Settings) -> Iterator[Finding]:
    try:
        yield ok("a CUDA GPU" if uses_gpu(settings.device) else "the CPU")
    except InputError as error:
        yield failed(
            error, "Use the GPU image or the `gpu` extra where `nvidia-smi` lists a GPU, or set CODALTA_DEVICE=cpu."
        )


def check_pack(settings: Settings) -> Iterator[Finding]:
    try:
        pack = Pack.load(settings.pack)
    except InputError as error:
        yield failed(
            error, "Set CODALTA_PACK to a whole folder from `codalta train`, or unset it for the shipped pack."
        )
        return
    try:
        coding = Coder(pack, settings.site, settings.device).code(_SAMPLE)
    except InputError as error:
        yield failed(error, "Mend what that names: a file under CODALTA_SITE_DIR, the folder itself, or the device.")
        return
    name = f"{settings.pack or 'the shipped pack'} ({pack.id})"
    if settings.site:
        name += f", with the site folder {settings.site},"
    if coding.proposed:
        yield ok(f"{name} coded a sample as {', '.join(code.code for code in coding.proposed)}")
    else:
        yield warning(f"{name} proposed nothing for a sample of pneumonia", "Score it with `codalta evaluate`.")
