import re

import numpy as np
import pytest
import transformers

from framing.data.errors import InputError
from framing.engine.jobs.messages import Reporter
from framing.engine.planning.planner import plan_study
from framing.engine.services import model_export
from framing.engine.services import predict as predicting
from framing.engine.store import contents, reads
from framing.engine.training import serving
from framing.engine.training.tensor_files import read_tensors
from tests.support import tiny
from tests.support.engine import tiny_study, train
from tests.support.reference import plain_probabilities

BY_DEPTH = ("deberta-v2", "eurobert", "xlm")


@pytest.mark.parametrize("family", ["xlm-roberta", "bert", "distilbert", "modernbert", "rembert", *BY_DEPTH])
def test_the_top_two_layers_alone_train_and_the_export_predicts_alike(
    family, db, tmp_path, single_label_file, monkeypatch
):
    for module in (predicting, model_export):
        monkeypatch.setattr(module, "run_inference", lambda request, _: serving.serve(request, Reporter(id)))
    source, settings = tiny.build_model(tmp_path / "model", family), {"trainable_layers": 2, "max_epochs": 1}
    [run] = train(db, tiny_study(single_label_file, source, settings=settings, arms="shuffled"))
    assert (run.status, run.error) == ("done", "")
    assert (contents.setup_of(db, run).settings.freezing == "by-depth") == (family in BY_DEPTH)
    names = read_tensors(db.folder.weights(reads.paths(db, [run.id])[run.id][0].key))[0]
    assert {found[1] for name in names if (found := re.search(r"\.(\d)\.", name))} == {"1", "2"}
    assert [name for name in names if re.search(r"embed|_emb|encoder\.LayerNorm", name)] == []

    labelled = predicting.predict(db, [run.id], single_label_file, {}, lambda *_: None, split="test")
    model_export.export_model(db, run.id, tmp_path / "out")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "out")
    tokenizer, texts = (
        transformers.AutoTokenizer.from_pretrained(tmp_path / "out"),
        [d.text for d in labelled.documents],
    )
    np.testing.assert_allclose(labelled.probabilities, plain_probabilities(model, tokenizer, texts, False), atol=1e-4)


def test_a_model_that_cannot_train_is_refused_before_launch(tmp_path, single_label_file):
    (tmp_path / "config.json").write_text('{"model_type": "xmod"}')
    with pytest.raises(InputError, match="adapter"):
        plan_study(tiny_study(single_label_file, str(tmp_path)))
