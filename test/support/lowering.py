"""Lowering a model, also for a target that has no name."""

from dataclasses import replace

from fusewright import compiler
from fusewright.core.progress import Progress
from fusewright.dialects import program
from fusewright.frontends import reading
from fusewright.options import Options
from fusewright.pass_manager import planning


def lowered(model, target, pipeline="compile", **options):
    module = reading.read(model, {})
    program.set_target(module, target)
    for step in planning.parse(planning.expand(pipeline, Options(**options))):
        step.apply(program.new_context(), module)
    program.verify(module)
    return module


def ir_of(source, level="loop", **options):
    """The module at the end of a level, as a compile with these options makes it."""
    return compiler.lower(source, Options(**options), level, Progress())


def saved_as_portable(module, target, folder):
    """The path of its text, whose vectors and tiles any CPU then runs in plain C."""
    program.set_target(module, replace(target, name="generic", features=()))
    program.save(module, path := folder / "model.mlir")
    return path
