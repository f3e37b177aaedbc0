import pytest

from framing.engine.planning import plan_study
from tests.support.engine import tiny_study


@pytest.mark.parametrize(("order", "warned"), [("en", True), ("en,fr", False)])
def test_an_order_of_one_language_gets_a_warning(order, warned, tiny_model, single_label_file):
    plan = plan_study(tiny_study(single_label_file, tiny_model, orders=[order]))
    assert any("no effect of order" in warning for warning in plan.warnings) == warned
