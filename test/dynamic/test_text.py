"""The ops that read or make the letters of strings, against ONNX Runtime."""

import numpy as np
import pytest

import fusewright
from support.graphs import INTERPRETED, Net
from support.values import check

WORDS = [
    "",
    "a",
    "Ab c",
    "  two  words ",
    "naïve Ünï",
    "a,b,,c,",
    "x1_y-2",
    "日本語",
    "one\ntwo",
    "aaaa",
]


def strings(net, words=WORDS, shape=(-1,)):
    array = np.array(words, object).reshape(shape)
    return net.input(array, [f"n{len(net.inputs)}", *array.shape[1:]])


@pytest.mark.slow
def test_full_matches():
    net = Net(20)
    x = strings(net)
    patterns = [r"a*", r"(?i)ab\s?C", r"\pL+", r"[^,]+(,\w?){2,4}", r".*\btwo\b.*", r"(?s).*\Btwo"]
    patterns += [r"(?ms)^one$.^two", r"[[:alpha:]]\d_\Qy-\E\x32|", r"(a|aa){3}", r"\P{Lu}*?"]
    check(
        net.model(*(net.RegexFullMatch(x, pattern=p) for p in patterns)), net.feeds, **INTERPRETED
    )


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(a", "has no \\)"),
        ("a)", "has no \\("),
        ("*a", "nothing to repeat"),
        ("(?=a)", "no such group"),
        (r"(a)\1", "an escape"),
        ("[b-a]", "backwards"),
        (r"\p{Greek}", "Greek"),
        ("(a{1000}){1000}", "states"),
    ],
)
def test_a_pattern_that_cannot_be_read_is_named(pattern, cause):
    net = Net(20)
    with pytest.raises(fusewright.Error, match=f"RegexFullMatch.*{cause}"):
        fusewright.compile(net.model(net.RegexFullMatch(strings(net), pattern=pattern)))


@pytest.mark.parametrize(
    "settings", [{}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": "aa", "maxsplit": 1}]
)
@pytest.mark.slow
def test_splits(settings):
    net = Net(20)
    made = net.StringSplit(strings(net, shape=(-1, 2)), outputs=2, **settings)
    check(net.model(*made), net.feeds, {"x0": np.array([["", ""]], object)}, **INTERPRETED)


def test_made_strings_are_moved_compared_and_looked_up():
    net = Net(20)
    x = strings(net)
    joined = net.StringConcat(x, np.array(["b"], object))
    mixed = net.Concat(joined, x, np.array(["ab", "far longer than any other"], object), axis=0)
    same = net.Equal(mixed, np.array("ab", object))
    table = {"keys_strings": ["ab", "日本語b", "", "aaaab!"], "values_strings": [*"wxyz"]}
    found = net.LabelEncoder(mixed, domain="ai.onnx.ml", **table)
    last = net.Gather(net.Where(same, mixed, net.StringConcat(found, mixed)), [[-1, 1], [7, 10]])
    check(net.model(mixed, same, found, last), net.feeds, backends=["c"])


@pytest.mark.parametrize("action", ["LOWER", "UPPER"])
@pytest.mark.slow
def test_normalising(action):
    net = Net()
    settings = {"case_change_action": action, "stopwords": ["AB C", "a"], "locale": "C.UTF-8"}
    y = net.StringNormalizer(strings(net), **settings)
    check(net.model(y), net.feeds, {"x0": np.array(["A"], object)}, **INTERPRETED)


@pytest.mark.parametrize(
    "settings",
    [
        {"tokenexp": r"\b\w+\b", "mincharnum": 2, "mark": 0},
        {"separators": [" ", ",+"], "mincharnum": 1, "mark": 1},
        {"separators": [""], "mincharnum": 1, "mark": 0},
    ],
)
@pytest.mark.slow
def test_tokens_are_counted(settings):
    net = Net()
    tokens = net.Tokenizer(strings(net), domain="com.microsoft", pad_value="#", **settings)
    grams = {"pool_strings": ["two", "a", "b", "two", "words", "a", "c", "a", "a"], "mode": "TFIDF"}
    grams |= {"ngram_counts": [0, 3], "ngram_indexes": [5, 0, 1, 2, 4, 3], "max_skip_count": 1}
    grams |= {"min_gram_length": 1, "max_gram_length": 2, "weights": [1.0, 2, 3, 4, 5, 6]}
    check(net.model(tokens, net.TfIdfVectorizer(tokens, **grams)), net.feeds, **INTERPRETED)


@pytest.mark.slow
def test_numbers_are_spelled():
    net = Net()
    scales = np.float32(10) ** np.arange(-9, 12, dtype=np.float32)
    special = [0, -0.0, np.nan, np.inf, -np.inf, 1e-45, 3e38, 0.5, 99999999, 120]
    numbers = np.concatenate([net.random(21) * scales, scales, special]).astype(np.float32)
    given = numbers, np.array([0, -7, 2**63 - 1, -(2**63)]), np.array([5e-324, 1.7e308, 0.1])
    check(net.model(*(net.Cast(net.input(x), to=8) for x in given)), net.feeds, **INTERPRETED)


@pytest.mark.slow
def test_numbers_are_parsed():
    net = Net()
    reals = [
        "1",
        "-2.50",
        " +.5e1",
        "1E-3",
        "007.",
        "INF",
        "-inf",
        "NaN",
        "0.00012345678901234567891",
    ]
    whole = ["0", "-12", "9223372036854775807", "3.9"]
    model = net.model(net.Cast(strings(net, reals), to=11), net.Cast(strings(net, whole), to=7))
    compiled = check(model, net.feeds, tolerance=1e-15, **INTERPRETED)
    with pytest.raises(fusewright.Error, match=r"Cast.*not a number"):
        compiled.run(net.feeds | {"x0": ["one"]})


@pytest.mark.slow
def test_hashes():
    net = Net()
    given = strings(net, [*WORDS, "😀ab"]), net.input(np.array([-1, 2**40])), net.input((2, 2))
    hashes = [
        net.MurmurHash3(x, domain="com.microsoft", seed=7 * n, positive=n % 2)
        for n, x in enumerate(given)
    ]
    check(net.model(*hashes), net.feeds, **INTERPRETED)
