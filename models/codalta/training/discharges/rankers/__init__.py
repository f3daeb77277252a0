"""Fitting the eleven rankers of Almagro et al. (2020). Each takes the reports' terms and their labels."""

from collections.abc import Callable

from scipy.sparse import csr_array

from codalta.ranking.documents.terms import DocumentRanker, Terms
from codalta.training.discharges.rankers import binary, extreme

_FITS: dict[str, Callable[[Terms, csr_array], DocumentRanker]] = {
    "svm": binary.fit_svm,
    "mlp": binary.fit_mlp,
    "adaboost": binary.fit_adaboost,
    "gboost": binary.fit_gboost,
    "kld": extreme.fit_kld,
    "similarity": extreme.fit_similarity,
    "fastxml": extreme.fit_fastxml,
    "sleec": extreme.fit_sleec,
    "dependency-lda": extreme.fit_dependency_lda,
}
NEED_TORCH = ("lstm", "xml-cnn")


def fit_ranker(name: str, terms: Terms, labels: csr_array) -> DocumentRanker:
    if name in NEED_TORCH:
        from codalta.training.discharges.rankers import neural

        return neural.fit_lstm(terms, labels) if name == "lstm" else neural.fit_xml_cnn(terms, labels)
    return _FITS[name](terms, labels)
