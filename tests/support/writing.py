"""A FHIR writer with no receipts, which must find everything on the server, as after a restore."""

from codalta_integrations.fhir.outbound.intent import Intent
from codalta_integrations.fhir.outbound.resources import CodeSystems, document_tag
from codalta_integrations.fhir.outbound.writer import Writer


class NoReceipts:
    def own(self):
        return ()

    def named(self, names):
        return ()

    def add(self, entries):
        pass


def write(client, delivery, subject):
    return _carry_out(client, Intent.to_write(delivery, subject, CodeSystems()))


def retract(client, key, withdrawal=None):
    return _carry_out(client, Intent(tag=document_tag(key), withdrawal=withdrawal))


def _carry_out(client, intent):
    writer = Writer(client, NoReceipts())
    writer.observe([intent])
    return writer.settle([intent])[0]
