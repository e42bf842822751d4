"""Recognising faces and scenes."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer


@scorer
def faces():
    orl = np.load(data("faces", "orl.npz"))
    images, subjects, training = orl["images"], orl["subject"], orl["shot"] < 5
    for model in (xpcv.learn.Eigenfaces(), xpcv.learn.Fisherfaces()):
        accuracy = model.fit(images[training], subjects[training]).score(
            images[~training], subjects[~training]
        )
        note = "ORL faces (Olivetti Research Laboratory; Samaria and Harter 1994), five shots to train"
        yield Score(f"{type(model).__name__}, accuracy", accuracy, 0.9, higher=True, note=note)


def scenes_in(split):
    files = sorted(data("scenes", split).glob("*/*.jpg"))
    return [xpcv.io.read(file) for file in files], [file.parent.name for file in files]


@scorer
def scenes():
    (images, names), (test_images, test_names) = scenes_in("train"), scenes_in("test")
    words = xpcv.learn.BagOfWords()
    machine = xpcv.learn.SVM(kernel="intersection").fit(words.fit_transform(images), names)
    note = "15 scenes (Lazebnik, Schmid and Ponce 2006), 30 of each to train"
    yield Score(
        "Bag of words, accuracy",
        machine.score(words.transform(test_images), test_names),
        0.72,
        higher=True,
        note=note,
    )
