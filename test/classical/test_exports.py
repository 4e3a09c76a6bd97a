"""Models as scikit-learn, XGBoost and LightGBM export them."""

import numpy as np
import pytest

from support.onnx_text import floats
from support.values import check

pytestmark = pytest.mark.slow
ROWS = floats(400, 6)
CLASSES = np.digitize(ROWS[:, 0] * ROWS[:, 1] + ROWS[:, 2], [-0.5, 0.5])
HOLES = np.where(floats(6, 400).T > 1.2, np.nan, ROWS)


def test_scikit_learn_pipelines():
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn import ensemble, impute, pipeline, preprocessing, svm

    for last in (ensemble.RandomForestClassifier(8, random_state=0), svm.SVC(kernel="poly")):
        model = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), last)
        model.fit(HOLES, np.array(["low", "middle", "high"])[CLASSES])
        check(skl2onnx.to_onnx(model, HOLES[:1]), {"X": HOLES}, {"X": HOLES[:1]}, backends=["c"])


def test_a_text_classifier():
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn import linear_model, pipeline
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = np.array(["The first one.", "A second, and the last!", "", "the THE one"], object)
    words = TfidfVectorizer(ngram_range=(1, 2))
    model = pipeline.make_pipeline(words, linear_model.LogisticRegression()).fit(
        texts, [0, 1, 0, 1]
    )
    kinds = [("X", skl2onnx.common.data_types.StringTensorType([None, 1]))]
    options = {id(words): {"locale": "C.UTF-8"}}
    exported = skl2onnx.convert_sklearn(model, initial_types=kinds, options=options)
    check(exported, {"X": texts[:, None]}, backends=["c"])


@pytest.mark.parametrize(("library", "kind"), [("xgboost", "XGB"), ("lightgbm", "LGBM")])
@pytest.mark.parametrize("classes", [CLASSES, CLASSES > 0])
def test_boosted_trees(library, kind, classes):
    tools, module = pytest.importorskip("onnxmltools"), pytest.importorskip(library)
    model = getattr(module, f"{kind}Classifier")(n_estimators=10, n_jobs=1)
    kinds = [("X", tools.convert.common.data_types.FloatTensorType([None, 6]))]
    convert = getattr(tools, f"convert_{library}")
    exported = convert(model.fit(HOLES, classes.astype(int)), initial_types=kinds)
    check(exported, {"X": HOLES}, {"X": HOLES[:2]}, backends=["c"])
