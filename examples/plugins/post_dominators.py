"""TVM's way to group: a stage joins its nearest post-dominator, with all that lies between."""

from fusewright import plugin as fw

plugin = fw.Plugin()

LIGHT = {"reindexing", "pointwise"}


def post_dominators(graph):
    """For each stage, the first through which all its paths to an output go, or None."""
    found, places = {}, {stage: place for place, stage in enumerate(graph.stages)}
    for stage in reversed(graph.stages):
        ends = {None} if graph.leaves(stage) else set(graph.readers(stage))
        while len(ends) > 1 and None not in ends:
            ends.remove(earliest := min(ends, key=places.get))
            ends.add(found[earliest])
        found[stage] = ends.pop() if len(ends) == 1 else None
    return found


def between(graph, stage, end):
    found, waiting = set(), [stage]
    while waiting:
        new = set(graph.readers(waiting.pop())) - found - {end}
        found |= new
        waiting += new
    return found


@plugin.add_policy
class PostDominators(fw.FusionPolicy):
    """Products take pointwise followers first. Then light stages join others, or a reduction."""

    name = "post-dominators"

    def group(self, graph):
        def heavy(stage):
            return {graph.pattern(member) for member in graph.group_of(stage)} - LIGHT

        def may_join(stage, path, end, with_products):
            if any(map(heavy, path)):
                return False
            if with_products:
                is_pointwise = all(graph.pattern(x) == "pointwise" for x in (*path, end))
                return heavy(stage) & {"contraction", "window"} and is_pointwise and not heavy(end)
            return not heavy(stage) and (not heavy(end) or graph.pattern(end) == "reduction")

        ends = post_dominators(graph)
        for with_products in (True, False):
            for stage in filter(ends.get, graph.stages):
                path, end = between(graph, stage, ends[stage]), ends[stage]
                if may_join(stage, path, end, with_products) and not graph.obstacle(
                    stage, *path, end
                ):
                    graph.merge(stage, *path, end)
