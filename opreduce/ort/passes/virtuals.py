"""A class's table keeps each virtual function, called or not. One that no kept code names gets a body that stops."""

from collections.abc import Iterator

from opreduce.cpp.item import Item
from opreduce.cpp.rewrite import Change, is_in_one_branch
from opreduce.ort.passes import stop, upstream
from opreduce.ort.passes.analysis import Pass, Rewrite, Runtime, SkippedError


def may_go_uncalled(runtime: Runtime, owner: Item, virtual: Item) -> bool:
    """A full build loads providers' libraries, which call virtual functions. Only CUDA's kind use CPU kernels."""
    is_closed = runtime.is_minimal or owner.names == (upstream.BRIDGE_TO_KERNELS,)
    is_editable = virtual.body is not None and runtime.can_rewrite(virtual.file) and not virtual.is_template
    return is_closed and is_editable and runtime.sees_every_caller


def run(runtime: Runtime) -> Iterator[Rewrite]:
    if not runtime.sees_every_caller:
        raise SkippedError("code outside this build may call any virtual function")
    for item in dict.fromkeys(runtime.reach.uncalled):
        source = item.file.source
        if item not in runtime.reach.reached and item.body and is_in_one_branch(source, item.body, item.end):
            change = Change(source, item.body, item.end, f"{{ {stop.call(str(item))}; }}", stop.PRELUDE)
            yield Rewrite(str(item), "no kept code names this virtual function", (change,))


PASS = Pass("virtuals", run, gives_up="virtual functions that no source names", may_go_uncalled=may_go_uncalled)
