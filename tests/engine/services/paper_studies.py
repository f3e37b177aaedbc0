"""The four kinds of study that a paper is written from, with made-up results."""

from dataclasses import replace

from tests.support import planted

KINDS = ("plain", "search", "sweep", "domains")
NOTICE = "This corpus is model-written."
DOMAINS = ("legal", "news, local", "mean", "R&D_50%")


def domain_corpus():
    corpus = planted.invented_corpus(DOMAINS, ("all",), task="single-label", test=12, own_test_split=True)
    documents = tuple(d._replace(pair=f"Second of {d.id}.", written_in="de") for d in corpus.documents)
    return replace(corpus, documents=documents, order_column="domain", left_out={"overlap": 7, "header": 1})


def plant_paper_study(db, kind, **options):
    """Return the id of a finished study."""
    if kind == "plain":
        corpus = planted.invented_corpus(("en", "fr", "de", "it", "pl", "ru"), ("es", "el", "ka"), notice=NOTICE)
        fields = {"name": "Framing", "preset": "bertastic", "orders": ["paper"], "settings": {"batch_size": 4}}
        options.setdefault("result", lambda path: {"hit_cap": len(path) == 6})
    elif kind == "search":
        corpus, fields = planted.invented_corpus(), {"name": "Best order", "orders": ["search"]}
    elif kind == "sweep":
        corpus = planted.invented_corpus(parallel=True)
        fields = {"name": "Rates", "orders": ["fr,en,de"], "sweep": {"learning_rate": [1e-5, 3e-5]}}
    else:
        orders = ['legal+mean,"news, local",R&D_50%,legal', 'R&D_50%,"news, local",mean,legal']
        corpus, fields = (
            domain_corpus(),
            {"name": "Domains", "orders": orders, "arms": ["shuffled", "ordered", "single"]},
        )
    study = planted.plant(db, planted.make_plan(corpus, seeds=3, **fields), **options)
    planted.plant_what_follows(db, study, **options)
    return study
