"""A schedule reaches the choices of the tile level, or says why it cannot."""

import pytest

import fusewright
from fusewright.dialects import program
from support.graphs import Net
from support.lowering import ir_of


def two_layers(net):
    x = net.MatMul(net.input((70, 64)), net.weight(64, 2048), name="first")
    return net.MatMul(net.Relu(x), net.weight(2048, 48), name="second"), net.Exp(net.input((9,)))


@pytest.mark.parametrize(
    ("request_", "text"),
    [
        ("rows=3", "rows 3 tails [1]"),
        ("block=40 rows=2", "columns 40 rows 2"),
        ("split=24", "split 24"),
        ("sizes=96,18", "sizes [96, 18]"),
        ("ahead=777", "ahead 777"),
        ("copy-rows=true", "the schedule asks for it"),
        ('without="pack-panels"', 'without ["pack-panels"]'),
    ],
)
def test_each_choice(request_, text):
    net = Net()
    outputs, schedule = two_layers(net), f'set-schedule{{kernel="first" {request_}}}'

    def tiled(schedule):
        module = ir_of(net.model(*outputs), "tile", schedule=schedule, target="x86-64-v3")
        return program.to_text(module)

    assert text in tiled(schedule) and text not in tiled("")
    net.check(*outputs, schedule=schedule, target="x86-64-v3", backends=["interpreter"])


def test_a_pass_is_kept_off_one_kernel_alone():
    net = Net()
    outputs = two_layers(net)
    counts = (
        net.check(*outputs, schedule=text, backends=["c"]).report.passes["prefetch-weights"].matched
        for text in ("", 'set-schedule{kernel="first" ahead=0}')
    )
    assert [*counts] == [2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"schedule": 'set-schedule{kernel="frist" rows=2}'},
            "no kernel has a node 'frist'.*first",
        ),
        ({"schedule": "set-schedule{nodes=0,3 rows=2}"}, "no kernel has just the nodes"),
        ({"schedule": 'set-schedule{kernel="exp3" rows=2}'}, "it has no matrix product"),
        ({"schedule": 'set-schedule{kernel="first" winograd=2}'}, "cannot take winograd"),
        ({"schedule": "set-schedule{winograd=2}"}, "no kernel can take winograd"),
        ({"schedule": 'set-schedule{kernel="first" sizes=1,2,3}'}, "a size for each of"),
        ({"schedule": 'set-schedule{kernel="first" sizes=5,6}'}, "a multiple of the register"),
        ({"schedule": 'set-schedule{kernel="first"}'}, "asks for nothing"),
        ({"schedule": "set-schedule{rows=0}"}, "must be positive"),
        ({"schedule": 'set-schedule{without="fuse"}'}, "no kernel can do without 'fuse'"),
        ({"schedule": "set-schedule{rows=2}", "disable": "follow-schedule"}, "which is left out"),
        ({"insert_before": {"choose-blocks": "set-schedule{block=8}"}}, "choose-blocks runs later"),
        ({"insert_before": {"fuse": "set-schedule{rows=2}"}}, "fuse runs later"),
    ],
)
def test_a_request_that_would_come_to_nothing(options, message):
    net = Net()
    with pytest.raises(fusewright.Error, match=message):
        fusewright.compile(net.model(*two_layers(net)), backend="interpreter", **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(encoding, tmp_path):
    net, path = Net(), tmp_path / "my.schedule"
    lines = [
        "# Mine",
        "",
        'set-schedule{kernel="first" rows=3}  # é',
        "set-schedule{split=32},",
        "",
    ]
    path.write_bytes("\r\n".join(lines).encode(encoding))
    model = net.check(*two_layers(net), schedule=path, backends=["interpreter"])
    assert model.report.passes["follow-schedule"].applied == 2
