"""Fit a pack on documents whose codes come with evidence spans."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

from codalta.codes import Device
from codalta.corpus import LabelledDocument
from codalta.episode.case import Rulebook
from codalta.episode.decision_model import DecisionModel
from codalta.errors import InputError
from codalta.evaluation.codiesp import Predictions, score
from codalta.evaluation.mentions import views
from codalta.mention_layer import MentionLayer
from codalta.mentions.neural.runner import uses_gpu
from codalta.pack import Pack, fingerprint
from codalta.ranking.fusion import Fusion
from codalta.text.document import Segmenter
from codalta.training.decision import fit_decision
from codalta.training.discharges.corpus import Readers
from codalta.training.discharges.identifiers import Screen
from codalta.training.discharges.keyphrases import fit_keyphrases
from codalta.training.examples import Example, prepare
from codalta.training.fusion import FUSED, fit_fusion
from codalta.training.gate import fit_gate
from codalta.training.lexical import fit_lexical
from codalta.training.options import NeuralOptions, Progress
from codalta.training.teaching import Teaching

# After validation, the network goes on over every document for this share of the epochs, at half the rates.
_LAST_EPOCHS = 0.2
_FEWEST_FOR_VALIDATION = 15


@dataclass(frozen=True, kw_only=True)
class SpanTrainer:
    """`base` is the pack to build on; from scratch, it has no parts."""

    base: Pack
    segmenter: Segmenter
    rulebook: Rulebook
    progress: Progress
    device: Device = "auto"
    # Gets the validation documents' codes, made before anything was fitted on them.
    on_predictions: Callable[[Predictions], None] = lambda _: None

    def fit(
        self, corpus: Sequence[LabelledDocument], validation: Sequence[LabelledDocument], neural: NeuralOptions | None
    ) -> Pack:
        """Validation documents are scored first and learned from last."""
        _check_apart(self.base, corpus, validation)
        known = set(self.base.manifest.fitted_on)
        by_text = {fingerprint(document.text): document for document in corpus}
        corpus = [document for mark, document in by_text.items() if mark not in known]
        if not corpus:
            raise InputError("the pack was already fitted on all these documents; add --from-scratch to start anew")
        if neural and not validation:
            corpus, validation = [doc for number, doc in enumerate(corpus) if number % 3], corpus[::3]
        fitted, held = (prepare(part, self.segmenter, self.rulebook.vocabulary) for part in (corpus, validation))
        pack = self._with_network(fitted, held, neural) if neural else self._without_network(fitted, held)
        return _having_learned(pack, (document.text for document in (*corpus, *validation)))

    def _scored(
        self, pack: Pack, fitted: Sequence[Example], held: Sequence[Example], systems: Mapping[str, Predictions]
    ) -> Pack:
        validation = [example.labelled for example in held]
        seen = self.base.seen_codes | {label.code for example in fitted for label in example.labelled.labels}
        scores = {system: score(validation, own) for system, own in systems.items() if system != FUSED}
        if held:
            scores |= {f"{FUSED}, {view}": own for view, own in views(validation, systems[FUSED], seen).items()}
            self.on_predictions(systems[FUSED])
        return replace(pack, manifest=replace(pack.manifest, scores=scores))

    def _counted(self, examples: Sequence[Example]) -> Pack:
        self.progress("Fitting the lexicon", 0, 1)
        lexical = fit_lexical(examples, self.base.lexical)
        self.progress("Fitting the lexicon", 1, 1)
        return replace(self.base, lexical=lexical)

    def _without_network(self, fitted: list[Example], held: list[Example]) -> Pack:
        systems = self._predict(self._counted(fitted), held) if held else {}
        return self._scored(self._counted(fitted + held), fitted, held, systems)

    def _predict(self, pack: Pack, held: Sequence[Example]) -> dict[str, Predictions]:
        layer = MentionLayer(pack, self.device, "fused")
        return {FUSED: {e.labelled.id: layer.link([e.document], [e.terms])[0].ranked for e in held}}

    def _with_keyphrases(self, examples: Sequence[Example]) -> Pack:
        """Only the fusion knows how far to trust keyphrases, so they come with the network."""
        readers = Readers.of(self.segmenter, self.rulebook)
        keyphrases = self.base.keyphrases or fit_keyphrases([example.labelled for example in examples], readers)
        return replace(self._counted(examples), keyphrases=keyphrases)

    def _with_network(self, fitted: list[Example], held: list[Example], options: NeuralOptions) -> Pack:
        """The decision comes last and needs no GPU. A run that finds both packs among its checkpoints starts there."""
        given = (self.base.manifest, [e.labelled for e in fitted], [e.labelled for e in held], options)
        run = hashlib.sha256(repr(given).encode()).hexdigest()[:16]
        scored_folder, last_folder = (options.checkpoints / f"{name}-{run}" for name in ("scored", "last"))
        if not last_folder.exists():
            for pack, folder in zip(self._networks(fitted, held, options), (scored_folder, last_folder), strict=True):
                pack.save(folder)
        scored, teaching = Pack.load(scored_folder), options.teaching
        decision = self._decision(scored, teaching)
        replace(scored, decision=decision).save(scored_folder)
        texts = [*(one.text for one in teaching.documents), *(one.text for one in teaching.coded_cases)]
        screen = Screen(term.text for term in self.rulebook.vocabulary)
        gate = fit_gate([one.labelled for one in fitted + held], teaching.documents, self.segmenter, screen)
        return _having_learned(replace(Pack.load(last_folder), decision=decision, gate=gate or self.base.gate), texts)

    def _networks(self, fitted: list[Example], held: list[Example], options: NeuralOptions) -> Iterator[Pack]:
        """The pack that was scored on the held documents, and then the one that went on to learn them."""
        if not all(map(find_spec, ("torch", "transformers", "onnx", "optuna"))):
            raise InputError("training a network needs the `train` extra")
        if not (options.encoder or self.base.neural):
            raise InputError("there is no network to go on training; name an encoder")
        if len(held) < _FEWEST_FOR_VALIDATION:
            raise InputError(f"a network needs {_FEWEST_FOR_VALIDATION} validation documents; there are {len(held)}")
        device: Device = (
            "cuda" if uses_gpu(self.device) else "cpu"
        )  # Before the import, as it sets torch's environment.
        from codalta.training.neural.fit import NeuralTrainer

        unseen = {fingerprint(example.labelled.text) for example in held}
        trainer = NeuralTrainer(
            options=replace(
                options, parallel=[pair for pair in options.parallel if fingerprint(pair[0]) not in unseen]
            ),
            segmenter=self.segmenter,
            vocabulary=self.rulebook.vocabulary,
            catalogue=self.rulebook.catalogue,
            base=self.base.neural,
            device=device,
            progress=self.progress,
        )
        pack = self._with_keyphrases(fitted)
        learner = trainer.start(fitted)
        schedule = trainer.search(learner, fitted)
        learner = trainer.learn(learner, fitted, schedule)
        model = trainer.finish(learner, fitted, pack.keyphrases)
        if options.encoder:
            assert pack.lexical
            served, unrounded = trainer.as_served(model), trainer.as_trained(model, learner)
            validated = fit_fusion(held, served, unrounded, pack.lexical, pack.keyphrases, self.progress)
            fusion: Fusion | None = validated.fusion
            systems: dict[str, Predictions] = dict(validated.predictions)
        else:
            # The base's fusion was fitted for this network, and likely on more documents than are held back here.
            fusion, systems = pack.fusion, self._predict(replace(pack, neural=model), held)

        scored = self._scored(replace(pack, neural=model, fusion=fusion), fitted, held, systems)
        yield _having_learned(scored, (example.labelled.text for example in fitted + held))

        everything = fitted + held
        pack = self._with_keyphrases(everything)
        last = replace(
            schedule,
            epochs=max(1, round(_LAST_EPOCHS * schedule.epochs)),
            encoder_rate=schedule.encoder_rate / 2,
            head_rate=schedule.head_rate / 2,
        )
        model = trainer.finish(trainer.learn(learner, everything, last), everything, pack.keyphrases)
        yield replace(pack, neural=model, fusion=fusion, manifest=scored.manifest)

    def _decision(self, pack: Pack, teaching: Teaching) -> DecisionModel | None:
        """Without a teaching corpus, the base's decision stays, less what it knew of the base's network."""
        if teaching.documents:
            return fit_decision(pack, teaching.documents, self.progress)
        return self.base.decision and self.base.decision.without_network()


def _having_learned(pack: Pack, texts: Iterable[str]) -> Pack:
    marks = {*pack.manifest.fitted_on, *map(fingerprint, texts)}
    return replace(pack, manifest=replace(pack.manifest, fitted_on=tuple(sorted(marks))))


def _check_apart(base: Pack, corpus: Sequence[LabelledDocument], validation: Sequence[LabelledDocument]) -> None:
    learned = {*base.manifest.fitted_on, *(fingerprint(document.text) for document in corpus)}
    if shared := sum(fingerprint(document.text) in learned for document in validation):
        raise InputError(f"{shared} validation documents are among those fitted on, so their scores would mean nothing")
