import pytest

from driftline.errors import DriftlineError
from driftline.intake.audit import CONVINCING, Audit
from driftline.reading.flatten import leaves

RECORD = {"isFraud": True, "card": {"holder": "A"}, "billing": None, "amount": 1}


def audit(*names):
    made = Audit("payments", list(names))
    made.saw(leaves(RECORD))
    return made


@pytest.mark.parametrize(
    ("name", "meant"), [("is_fraud", "isFraud"), ("holder", "card.holder"), ("Card", "card")]
)
def test_a_misspelt_name_stops_a_new_topic(name, meant):
    with pytest.raises(DriftlineError, match=f"no field '{name}'. Did you mean '{meant}'"):
        audit(name).vet()


def test_only_a_name_that_is_absent_is_warned_of_and_only_once(caplog):
    checked = audit("card", "billing.zip", "amount", "amounts")
    checked.vet()
    checked.warn()
    checked.warn()
    assert [record.args[0] for record in caplog.records] == ["amounts"]


def test_many_refusals_and_no_success_stop_a_new_topic_but_a_few_only_warn(caplog):
    checked = audit()
    for _ in range(CONVINCING):
        checked.vet()
        checked.refused("Not JSON.")
        checked.warn()
    assert caplog.messages == ["Dead letters from payments: 1 of 1 records. The latest: Not JSON."]
    with pytest.raises(DriftlineError, match=r"no usable record.*Not JSON"):
        checked.vet()
