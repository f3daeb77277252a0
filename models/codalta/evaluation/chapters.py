"""The chapter of a diagnosis, and the section of a procedure."""

from bisect import bisect_right

from codalta.codes import Kind

_CHAPTERS = {
    "A00": "A00-B99 Infectious",
    "C00": "C00-D49 Neoplasms",
    "D50": "D50-D89 Blood and immunity",
    "E00": "E00-E89 Endocrine and metabolic",
    "F00": "F01-F99 Mental",
    "G00": "G00-G99 Nervous system",
    "H00": "H00-H59 Eye",
    "H60": "H60-H95 Ear",
    "I00": "I00-I99 Circulatory",
    "J00": "J00-J99 Respiratory",
    "K00": "K00-K95 Digestive",
    "L00": "L00-L99 Skin",
    "M00": "M00-M99 Musculoskeletal",
    "N00": "N00-N99 Genitourinary",
    "O00": "O00-O9A Pregnancy and childbirth",
    "P00": "P00-P96 Perinatal",
    "Q00": "Q00-Q99 Congenital",
    "R00": "R00-R99 Symptoms and findings",
    "S00": "S00-T88 Injury and poisoning",
    "U00": "U00-U85 Special purposes",
    "V00": "V00-Y99 External causes",
    "Z00": "Z00-Z99 Health status",
}
_SECTIONS = {
    "0": "0 Medical and surgical",
    "1": "1 Obstetrics",
    "2": "2 Placement",
    "3": "3 Administration",
    "4": "4 Measurement and monitoring",
    "5": "5 Extracorporeal assistance",
    "6": "6 Extracorporeal therapies",
    "7": "7-9 Other procedures",
    "B": "B Imaging",
    "C": "C Nuclear medicine",
    "D": "D Radiation therapy",
    "F": "F Rehabilitation and audiology",
    "G": "G-H Mental health and substance abuse",
    "X": "X New technology",
}


def chapter(code: str, kind: Kind) -> str:
    names = _CHAPTERS if kind is Kind.DIAGNOSIS else _SECTIONS
    starts = list(names)
    return names[starts[bisect_right(starts, code) - 1]]
