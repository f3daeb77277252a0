from codalta.terminology.catalogue import Catalogue
from codalta.terminology.commonness import principal_share
from codalta.training.commonness import fit_principal_tiers, fit_tiers

CATALOGUE = Catalogue.load()


def test_the_shipped_tiers_put_common_diagnoses_first():
    assert CATALOGUE.commonness("I10") > CATALOGUE.commonness("s72141a") > CATALOGUE.commonness("A00.0") == 0
    assert CATALOGUE.commonness("S72.141A") > CATALOGUE.commonness("S72.141S")
    assert CATALOGUE.commonness("I50") == CATALOGUE.commonness("I50.9")


def test_tiers_follow_the_highest_share_and_the_edition_in_force():
    whole = [("I10", 9_978_995), ("R51", 20_000), ("J13", 500), ("J14", 500), ("A00.0", 5)]
    tiers = fit_tiers([whole, [("J13", 1), ("R51", 1)]], CATALOGUE)
    assert tiers == {"I10": 9, "R51.9": 7, "J13": 7, "J14": 4}


def test_a_code_leads_as_its_category_does_unless_its_own_stays_say_otherwise():
    totals, principals = [("I21.3", 900), ("I21.4", 100), ("A00.0", 5)], [("I21.3", 810), ("I21.4", 20), ("A00.0", 5)]
    assert fit_principal_tiers(totals, principals, CATALOGUE) == {"I21": 8, "I21.3": 9, "I21.4": 2}
    assert principal_share("K35.80") > 0.5 > principal_share("E78.5")
