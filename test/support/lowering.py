"""Lowering a model for a target that has no name."""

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
