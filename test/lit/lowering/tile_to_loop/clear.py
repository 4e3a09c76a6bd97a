from fusewright import plugin as fw

plugin = fw.Plugin()


@plugin.add_op
class Clear(fw.Op):
    name = "my.clear"
    buffer, size = fw.operand_def(), fw.prop_def(fw.IndexAttr)


@plugin.lowers(Clear)
def write_clear(op, loops):
    with loops.parallel(op.size.data) as i:
        loops.store(fw.element_of(op.buffer, [i]), 0)
