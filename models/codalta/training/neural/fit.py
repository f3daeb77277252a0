"""From labelled documents to the neural part of a pack."""

import copy
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import optuna

from codalta.codes import Device, Kind
from codalta.corpus import Label
from codalta.evaluation.codiesp import score
from codalta.mentions.keyphrases import KnowledgeBase
from codalta.mentions.neural.model import NeuralModel
from codalta.mentions.neural.runner import choose_runner
from codalta.mentions.neural.stages import NeuralStages
from codalta.mentions.neural.torch_runner import TorchRunner, restore_network
from codalta.mentions.vocabulary import Vocabulary
from codalta.pack import fingerprint
from codalta.ranking.cascade import Thresholds, cascade
from codalta.terminology.catalogue import Catalogue
from codalta.text.document import Segmenter
from codalta.training.examples import Example
from codalta.training.neural.export import export
from codalta.training.neural.learner import Learner
from codalta.training.neural.names import build_names, learn_translations
from codalta.training.neural.pairs import Pairs, collect_pairs
from codalta.training.neural.targets import Lesson
from codalta.training.options import NeuralOptions, Progress, Schedule
from codalta.training.teaching import Pair

_KEYPHRASES_PER_CODE = 2
_SEARCH_THRESHOLDS = dict.fromkeys(Kind, Thresholds(classifier=0.5, similarity=0.5))


@dataclass(frozen=True, kw_only=True)
class NeuralTrainer:
    options: NeuralOptions
    segmenter: Segmenter
    vocabulary: Vocabulary
    catalogue: Catalogue
    base: NeuralModel | None
    # Never "auto".
    device: Device
    progress: Progress

    def start(self, examples: Sequence[Example]) -> Learner:
        if self.options.encoder:
            texts = [*(example.document.text for example in examples), *(es for es, _ in self.options.parallel)]
            texts += (document.text for document in self.options.teaching.documents if not document.held)
            return Learner.start(self.options, texts, self._pairs(examples), self.catalogue, self.device)
        assert self.base, "checked with the options"
        lineage = hashlib.sha256(self.base.to_files()["weights.npz"]).hexdigest()
        network = restore_network(self.base.network)
        return Learner(network=network, tokenizer=self.base.tokenizer, spaces=self.base.spaces, lineage=lineage)

    def learn(self, learner: Learner, examples: Sequence[Example], schedule: Schedule) -> Learner:
        pairs = self._pairs(examples)
        learner.network.to(self.device)
        lessons = list(self._lessons(examples, pairs))
        if learner.student:
            lessons += self._unlabelled(examples)
        return learner.learn(lessons, pairs, self.catalogue, schedule, self.options.checkpoints, self.progress)

    def finish(self, learner: Learner, examples: Sequence[Example], keyphrases: KnowledgeBase | None) -> NeuralModel:
        self.progress("Indexing the catalogue", 0, 1)
        own = self._pairs(examples)
        pairs = [*own.corpus, *own.wordings]
        named = [*pairs, *own.names, *(_best_keyphrases(keyphrases) if keyphrases else ())]
        names = {
            kind: build_names(kind, space.codes, named, self.catalogue, self.base.names[kind] if self.base else None)
            for kind, space in learner.spaces.items()
        }
        known = {root for own_names in names.values() for root in own_names.roots}
        translations = learn_translations(self.options.parallel, pairs, self.catalogue, known)
        self.progress("Indexing the catalogue", 1, 1)
        return NeuralModel(
            network=export(learner.served),
            tokenizer=learner.tokenizer,
            spaces=learner.spaces,
            names=names,
            asserts=bool(self.options.teaching.documents),
            translations=translations | (self.base.translations if self.base else {}),
        )

    def as_served(self, model: NeuralModel) -> NeuralStages:
        """Saving rounds the code spaces too, so the model goes through its files."""
        stored = NeuralModel.from_files(model.to_files())
        return NeuralStages(stored, choose_runner(stored.network, self.device))

    def as_trained(self, model: NeuralModel, learner: Learner) -> NeuralStages:
        return NeuralStages(model, TorchRunner(learner.served.to(self.device)))

    def search(self, start: Learner, examples: Sequence[Example]) -> Schedule:
        """Optuna's best learning rates, judged on a fifth of the training documents so that validation stays unseen."""
        given = self.options.schedule
        if not self.options.trials:
            return given
        held, fitted = examples[::5], [example for number, example in enumerate(examples) if number % 5]

        def quality(trial: optuna.Trial) -> float:
            encoder_rate = trial.suggest_float("encoder_rate", 1e-5, 4e-4, log=True)
            head_rate = trial.suggest_float("head_rate", 2e-4, 5e-3, log=True)
            schedule = replace(given, encoder_rate=encoder_rate, head_rate=head_rate)
            model = self.finish(self.learn(copy.deepcopy(start), fitted, schedule), fitted, None)
            found = self.as_served(model).find([e.document for e in held])
            codes = {e.labelled.id: cascade(own, _SEARCH_THRESHOLDS) for e, own in zip(held, found, strict=True)}
            return score([example.labelled for example in held], codes)["X"]["F1"]

        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        study.enqueue_trial({"encoder_rate": given.encoder_rate, "head_rate": given.head_rate})
        study.optimize(quality, n_trials=self.options.trials)
        return replace(given, **study.best_params)

    def _pairs(self, examples: Sequence[Example]) -> Pairs:
        corpus, teaching = [example.labelled for example in examples], self.options.teaching
        reports = (document for document in teaching.documents if document.stay and not document.held)
        return collect_pairs(corpus, reports, teaching, self.vocabulary, self.catalogue)

    def _lessons(self, examples: Sequence[Example], pairs: Pairs) -> Iterator[Lesson]:
        """Labels on another pack's candidates teach assertions only: their codes carry what that pack had learned."""
        by_text = {document.text: document for document in self.options.teaching.documents}
        for example in examples:
            own = by_text.pop(example.labelled.text, None)
            mentions = own.mentions if own else ()
            yield Lesson(document=example.document, labels=example.labelled.labels, mentions=mentions, complete=True)
        for taught in (document for document in by_text.values() if not document.held):
            labels = [
                Label(code=pairs.spelling.get((one.code, one.kind), one.code), kind=one.kind, spans=one.spans)
                for one in taught.mentions
                if one.code and taught.stay
            ]
            document = self.segmenter.segment(taught.text)
            yield Lesson(document=document, labels=labels, mentions=taught.mentions, complete=bool(taught.stay))
        for case in self.options.teaching.coded_cases:
            labels = [replace(one, code=pairs.spelling.get((one.code, one.kind), one.code)) for one in case.labels]
            yield Lesson(document=self.segmenter.segment(case.text), labels=labels, mentions=(), complete=True)

    def _unlabelled(self, examples: Sequence[Example]) -> Iterator[Lesson]:
        """The parallel texts that are neither lessons already nor held back from the network."""
        teaching = self.options.teaching
        taken = {fingerprint(example.labelled.text) for example in examples}
        taken |= {fingerprint(one.text) for one in teaching.documents}
        taken |= {fingerprint(one.text) for one in teaching.coded_cases}
        for text, _ in self.options.parallel:
            if fingerprint(text) not in taken:
                yield Lesson(document=self.segmenter.segment(text), labels=(), mentions=(), complete=False)


def _best_keyphrases(keyphrases: KnowledgeBase) -> Iterator[Pair]:
    for kind, code in keyphrases.codes:
        for keyphrase in keyphrases.explain(code, kind)[:_KEYPHRASES_PER_CODE]:
            yield Pair(keyphrase.text, code, kind)
