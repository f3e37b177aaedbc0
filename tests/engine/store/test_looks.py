from framing.engine.store import reads
from framing.engine.store.looks import first_looks
from tests.support import planted


def test_a_pilot_plans_no_look_and_the_orders_that_it_finds_inherit_theirs(db):
    corpus = planted.invented_corpus()
    measured = planted.plant(db, planted.make_plan(corpus, orders=["easiest-first"], seeds=3))
    assert reads.study(db, measured).first_look is None

    planted.plant_what_follows(db, measured)
    order = ",".join(reads.runs(db, measured)[-1].order)
    again = planted.plant(db, planted.make_plan(corpus, orders=[order], seeds=5))

    assert [first_looks(db, reads.study(db, study)).launched for study in (measured, again)] == [{0, 1, 2}] * 2
