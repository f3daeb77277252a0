"""The conventions step: the classification's rules, in phases. Each phase says what it reads and what it changes.

A rule takes all of a report's findings and yields them again: kept, recoded, set aside or joined by new ones. It may
read a finding's typed fields, but never its audit trail.
"""

from collections.abc import Sequence

from codalta.episode.case import Case
from codalta.episode.chapters import (
    aftercare,
    diabetes,
    infections,
    injuries,
    measurements,
    neoplasms,
    newborns,
    pregnancy,
    status,
)
from codalta.episode.chapters.drugs import effects, misuse, names
from codalta.episode.finding import Finding
from codalta.episode.procedures import conventions as procedures
from codalta.episode.rules import (
    Convention,
    addenda,
    certainty,
    combinations,
    detail,
    documentation,
    edits,
    history,
    precedence,
    revisions,
    sequelae,
)

Phase = Sequence[Convention]

# Reads each mention's context. Sets aside what is not so, and turns a relative's or a past condition into its history
# or sequela code. Adds secondary sites, allergies and long-term drugs.
WHOSE_AND_WHEN: Phase = (
    addenda.added_diagnoses,
    certainty.weigh_certainty,
    history.family_history,
    newborns.mother_or_baby,
    revisions.heed_last_word,
    sequelae.sequelae,
    neoplasms.in_situ,
    neoplasms.require_malignancy,
    neoplasms.excised_primary,
    neoplasms.under_treatment,
    history.resolved_in_this_stay,
    history.personal_history,
    history.earlier_operations,
    newborns.in_newborn,
    neoplasms.secondary_sites,
    status.allergies,
    status.long_term_use,
    status.removed_devices,
)
# Reads the words beside each mention. Changes its code to the sibling with that side, severity or approach.
DETAIL: Phase = (
    detail.drop_unstated_side,
    detail.apply_qualifiers,
    detail.both_sides,
    procedures.drop_named_in_diagnosis,
    procedures.site_of_fixation,
)
# Reads where a mention stands, and what the report says afterwards. Changes statuses only.
DOCUMENTATION: Phase = (
    documentation.require_clinician,
    documentation.require_uptake,
    revisions.heed_second_thoughts,
    revisions.heed_second_look,
    addenda.heed_addenda,
)
# Reads what is put down to a drug. Adds the drug's code, and gives its effect the drug-induced one.
DRUGS: Phase = (
    effects.adverse_effects,
    misuse.poisonings,
    misuse.wrongly_taken,
    misuse.underdosing,
    names.prefer_the_table,
)
# Reads the proposed codes together. Adds combination codes, and excludes the codes that these replace.
COMBINATION: Phase = (
    misuse.one_intent,
    diabetes.type_of_diabetes,
    combinations.combine,
    detail.qualify_combinations,
    neoplasms.spread_of_lymphoma,
    neoplasms.neoplastic_fracture,
    neoplasms.admitted_for_therapy,
    aftercare.admitted_for_aftercare,
    injuries.loss_of_consciousness,
    injuries.healing,
    injuries.external_cause,
)
# Reads the proposed codes together. Keeps the most specific of each condition, and excludes its symptoms.
PRECEDENCE: Phase = (
    precedence.site_from_tests,
    precedence.merge_details,
    precedence.prefer_specific,
    precedence.keep_additional_symptoms,
    precedence.drop_integral_symptoms,
)
# Reads the patient, and quantities anywhere in the report. Adds and completes the codes that a chapter asks for.
CHAPTERS: Phase = (
    newborns.birth_episode,
    newborns.prematurity,
    pregnancy.pregnancy,
    # The obstetric codes that were just added may be vaguer than one that the report gave.
    precedence.prefer_specific,
    procedures.add_implied,
    procedures.count_arteries_once,
    procedures.prefer_complete,
    history.status_of_this_stay,
    procedures.leave_out_unreported,
    measurements.body_mass_index,
    measurements.blood_alcohol,
    infections.organisms_need_infection,
)
# Reads the catalogue and the patient. Carries codes forward to the edition in force, and sends conflicts to review.
EDITS: Phase = (edits.require_final_codes, edits.check_sex_and_age, edits.check_pairs)


# The first group reads mentions one by one. The second joins codes, so it runs on those that pass the decision.
OF_MENTIONS = (WHOSE_AND_WHEN, DETAIL, DOCUMENTATION, DRUGS)
OF_CODES = (COMBINATION, PRECEDENCE, CHAPTERS, EDITS)


def apply(phases: Sequence[Phase], findings: Sequence[Finding], case: Case) -> Sequence[Finding]:
    for rule in (rule for phase in phases for rule in phase):
        findings = list(rule(findings, case))
    return findings
