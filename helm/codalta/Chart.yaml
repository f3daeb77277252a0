apiVersion: v2
name: codalta
description: Codes Spanish discharge reports in CIE-10-ES, from HL7 v2 or FHIR to FHIR, with evidence
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
