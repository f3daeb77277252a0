import unicodedata

import pytest

from codalta.reasons import Cause
from codalta.text.document import Segmenter
from codalta.text.language import language_problem
from codalta.text.words import fold

SEGMENTER = Segmenter()
SPANISH = [
    "Mujer de 74 años que ingresa por disnea y edemas. No refiere fiebre. Se pauta furosemida con buena respuesta.",
    "HTA. DM2. DLP. FA. ERC 3b. No RAMC.",
    "AP: EPOC, SAHS, HBP. JC: NAC LID. Tto: levofloxacino 500 mg/24h x7d.",
    "SCASEST. Cate: DA media 90%, CD ok. ACTP + stent DA. FEVI 55%. Alta.",
    "Fx cadera dcha. IQ: PTC. Evol favorable.",
    "Apendicitis aguda",
    "Neumonía",
    "Ictus",
    "Colelitiasis. Colecistectomía laparoscópica.",
    "Na 134, K 4.1, Cr 1.9, Hb 9.8. Anemia. FRA prerrenal.",
    "Omeprazol 20 mg, enalapril 10 mg, bisoprolol 5 mg, atorvastatina 40 mg, Adiro 100.",
    "Flutter auricular. Bypass. Shock séptico. Screening negativo. Stent.",
    "Informe d'alta. Motiu d'ingrés: varón de 60 años con dolor torácico y disnea, sin fiebre, que mejora con reposo.",
]
FOREIGN = {
    "english": "A 74-year-old woman was admitted with heart failure. She denies chest pain. No diabetes.",
    "terse english": "Acute appendicitis. No peritonitis. Laparoscopic appendectomy.",
    "catalan": "Dona de 74 anys que ingressa per dispnea i edemes. Sense febre. HTA i diabetis en tractament.",
    "terse catalan": "Pneumònia adquirida a la comunitat. Insuficiència respiratòria aguda. Sense al·lèrgies.",
    "galician": "Muller de 74 anos que ingresa por disnea e edemas. Non refire febre nin dor torácica. HTA.",
    "portuguese": "Mulher de 74 anos internada por dispneia e edemas. Não refere febre nem dor torácica.",
    "french": "Femme de 74 ans hospitalisée pour une dyspnée et des œdèmes. Pas de fièvre. HTA.",
    "italian": "Donna di 74 anni ricoverata per dispnea ed edemi. Non riferisce febbre né dolore toracico.",
    "german": "Die Patientin wurde mit Dyspnoe und Ödemen aufgenommen. Kein Fieber.",
    "basque": "Emakumea ospitaleratu dute arnasestuagatik. Ez du sukarrik. Bihotz gutxiegitasuna dauka.",
    "russian": "Острый аппендицит",
    "filler": "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor incididunt ut labore.",
    "random letters": "xkq wprt zzuv hjkl asdfg qwerty mnbv plokij",
    "random words": "window purple giraffe bicycle mountain pencil ocean thunder",
    "encoded file": "JVBERi0xLjQKJcfs j6IKNSAwIG9iago8 PC9MZW5ndGggNiAw bGF0ZURlY29kZT4+ CnN0cmVhbQp4nO",
}
SPELLINGS = [str, str.upper, str.lower, fold, lambda text: unicodedata.normalize("NFD", text)]


def problem(text):
    return language_problem(SEGMENTER.segment(text))


@pytest.mark.parametrize("text", SPANISH)
def test_spanish_passes_however_terse_and_however_spelt(text):
    assert [problem(spell(text)) for spell in SPELLINGS] == [None] * len(SPELLINGS)


@pytest.mark.parametrize("text", FOREIGN.values(), ids=FOREIGN)
def test_other_text_is_refused(text):
    assert {problem(spell(text)) for spell in SPELLINGS} == {Cause.NOT_SPANISH}


@pytest.mark.parametrize("text", ["", " \r\n\t", "---", "12/03/2026", "\ufeff"])
def test_text_without_words_is_empty(text):
    assert problem(text) == Cause.EMPTY_TEXT
