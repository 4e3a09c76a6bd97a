# ruff: noqa: F821 (lit defines `config`)
import lit.formats

config.name = "plug-ins"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
