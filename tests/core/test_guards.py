"""The core refuses by name whatever would take it outside a buffer."""

import copy
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from harness import train
from scipy import sparse

import dbncore
from dbn._backend import settings as s
from dbn._backend.job import Data, EncodingArrays, outputs
from dbn._backend.layer import Layer
from dbn._backend.stages import Stage
from dbn._backend.threads import Parallel


def layer(n_visible, n_hidden, unit="bernoulli", **changes):
    made = Layer((("bernoulli", n_visible),), ((unit, n_hidden),))
    vars(made).update(changes)
    return made


def mixture(n_visible, count=2):
    return layer(n_visible, count, "categorical")


def frozen(array):
    array.flags.writeable = False
    return array


def csr(**changes):
    parts = {"data": np.ones(4), "indices": np.arange(4) % 3, "indptr": np.arange(5)}
    parts |= {name: np.asarray(value) for name, value in changes.items()}
    return SimpleNamespace(format="csr", shape=(4, 3), dtype=np.dtype(float), **parts)


def encoding(column=(0, 1, 2), kind=(0, 0, 0)):
    return EncodingArrays(np.zeros(3), np.ones(3), np.array(column), kind and np.array(kind))


ROWS = Data(np.eye(4, 3))
LABELLED = ROWS._replace(target_size=2, labels=np.int32([0, 1, 1, 0]))
UP, DOWN = layer(3, 2), layer(2, 3)
FORWARD = Stage(s.Forward(), [UP])
LEARNING = Stage(s.Backprop(), [layer(3, 2)], learns=True)
RISING, FALLING = s.Anneal(np.array([0, 1]), 1), s.Anneal(np.array([1, 0]), 1)
ANNEALED = [UP, mixture(3), mixture(2)]
LOW_RANK = {"rank": 2, "period": 2, "forgetting": 0.9, "damping": 1.0}
TONGA = LOW_RANK | {"blocks": 0, "rescale": True}


def run(data=LABELLED, stages=(FORWARD,), batch_size=4, **changes):
    request = {"n_rows": 4, "rows": None, "threads": 1, "key": 0, "output": None, "scores": None}
    dbncore.core.Job(data, stages, batch_size).evaluate(**request | changes)


def trainer(parallel=None):
    return dbncore.core.Trainer(LABELLED, [LEARNING], 2, s.Sgd(), parallel or Parallel(), {})


def epoch(**changes):
    fields = {"order": np.arange(4), "weight_decay": 0, "key": 0, "losses": np.zeros((2, 2))}
    fields |= {"rates": np.ones(2, "f4"), "norm_growths": np.ones(2, "f4")}
    return SimpleNamespace(**fields | {"first_counts": np.zeros(1, np.int64)} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"table": np.ones(3)}, "2-D array"),
        ({"table": np.ones((4, 3), complex)}, "got complex128"),
        ({"table": np.ones((4, 3), ">f8")}, "got >f8"),
        ({"table": sparse.csc_matrix(np.eye(4, 3))}, "got a csc_matrix"),
        ({"table": np.ones((4, 2))}, "a layer's input must be 3, not 2"),
        ({"encoding": EncodingArrays(np.zeros(2), np.ones(2))}, "without columns must be 3, not 2"),
        ({"unlabelled": np.ones((4, 5))}, "unlabelled rows must be 3, not 5"),
        ({"table": csr(indptr=[0, 1, 2, 3])}, r"indptr as .* shape \(5,\)"),
        ({"table": csr(indptr=np.arange(5, dtype="i4"))}, "indptr as .* int64"),
        ({"table": csr(indptr=np.arange(5, dtype="i2"), indices=np.zeros(4, "i2"))}, "int32"),
        ({"table": csr(indptr=[0, 2, 1, 3, 4])}, "row 1 the entries 2 to 1"),
        ({"table": csr(indptr=[-1, 1, 2, 3, 4])}, "row 0 the entries -1 to 1"),
        ({"table": csr(indptr=[0, 1, 2, 3, 5])}, "entries 3 to 5, of 4"),
        ({"table": csr(indices=[0, 1, 2])}, r"indices as .* shape \(4,\)"),
        ({"table": csr(indices=[0, 1, 2, 3])}, "row 3 column 3, of 3"),
        ({"table": csr(indices=[0, -1, 2, 0])}, "row 1 column -1"),
        ({"table": csr(data=np.ones(4, "f4"))}, "CSR data"),
        ({"encoding": EncodingArrays(np.zeros(3), np.ones(2))}, "encoding's scale"),
        ({"encoding": EncodingArrays(np.zeros(3), None)}, "encoding's scale .* got None"),
        ({"encoding": EncodingArrays(np.zeros(3, "f4"), np.ones(3))}, "encoding's offset"),
        ({"encoding": encoding(column=[0, 1])}, "encoding's column"),
        ({"encoding": encoding(column=[0, 1, 3])}, "reads column 3 of 3"),
        ({"encoding": encoding(column=[0, 1, -1])}, "reads column -1"),
        ({"encoding": encoding(kind=None)}, "needs kinds"),
        ({"encoding": encoding(kind=[0, 0])}, "encoding's kind as"),
        ({"encoding": encoding(kind=[0, -1, 0])}, "unknown kind -1"),
        ({"encoding": encoding(kind=[0, 0, 7])}, "unknown kind 7"),
        ({"labels": np.zeros(4, np.int64)}, "labels as .* int32"),
        ({"labels": np.zeros(8, np.int32)[::2]}, r"labels .* strides \(8,\)"),
        ({"labels": np.zeros(17, np.uint8)[1:].view(np.int32)}, "labels as aligned"),
        ({"labels": np.int32([0, 1, 2, 0])}, "row 2 has label 2, of 2 classes"),
        ({"labels": np.int32([0, -1, 1, 0])}, "row 1 has label -1"),
        ({"labels": None}, "needs labels or targets"),
        ({"target_size": -1}, "target size"),
        ({"targets": np.zeros((2, 4), "f4")}, r"targets .* shape \(4, 2\)"),
        ({"weights": np.ones(3, "f4")}, "the weights"),
    ],
)
def test_data(changes, message):
    data = LABELLED._replace(**changes)
    with pytest.raises(ValueError, match=message):
        run(data)
    with pytest.raises(ValueError, match=message):
        train(data, [LEARNING], [0.1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"buffer": UP.buffer[:-1]}, "layer's buffer"),
        ({"buffer": UP.buffer.astype(float)}, "layer's buffer"),
        ({"buffer": None}, "layer's buffer .* got None"),
        ({"buffer": frozen(UP.buffer.copy())}, "read-only"),
        ({"base": None}, "visible base"),
        ({"hidden_base": np.zeros(3, "f4")}, "hidden base"),
        ({"hidden": (("bernoulli", 3), ("spin", -1))}, "number of units"),
        ({"hidden": ()}, "number of units"),
        ({"hidden": (("binary", 2),)}, "nothing called 'binary'"),
        ({"mixture": mixture(4)}, "mixture's visible size must be 3, not 4"),
        ({"mixture": UP}, "one categorical variable"),
    ],
)
def test_layers(changes, message):
    with pytest.raises(ValueError, match=message):
        train(LABELLED, [LEARNING._replace(layers=[layer(3, 2, **changes)])], [0.1])


@pytest.mark.parametrize(
    ("objective", "layers"),
    [
        (s.Forward(), [UP]),
        (s.AppendLabel(), [layer(5, 2)]),
        (s.Gibbs(1), [UP]),
        (s.Contrastive(1), [UP, layer(2, 2)]),
        (s.Autoencoder(), [UP, layer(2, 2)]),
        (s.Backprop(), [layer(3, 4), layer(4, 2)]),
        (s.Backprop(reconstruct=True), [UP, DOWN]),
        (s.Adversarial(1.0), [layer(3, 4), layer(4, 2)]),
        (s.UpDown(1), [UP, DOWN, layer(4, 2)]),
        (s.Energy(), [UP]),
        (s.FreeEnergy(), [UP]),
        (s.Substitution(np.ones(3)), [UP]),
        (s.BoundStep(), [UP, DOWN]),
        (FALLING, ANNEALED),
        (s.DeepClamp(1, True), [UP, DOWN, layer(4, 2)]),
        (s.Slopes(), [UP]),
        (s.Folding(4, np.zeros(3), np.ones(3), np.ones(3)), [UP, DOWN]),
        (s.DeepLift(np.zeros(3)), [layer(3, 4), layer(4, 2)]),
    ],
)
def test_every_size_that_an_objective_relies_on(objective, layers):
    run(stages=[Stage(objective, layers)])
    last = len(layers) - 1
    is_free = objective.name in (
        "forward",
        "append_label",
        "up_down",
        "free_energy",
        "gibbs",
        "deep_clamp",
        "slopes",
    )
    for i, own in enumerate(layers):
        wider = [layer(own.n_visible + 1, own.n_hidden, own.hidden[0][0])]
        if i < last or not (is_free or objective.name == "substitution"):
            wider.append(layer(own.n_visible, own.n_hidden + 1, own.hidden[0][0]))
        for wrong in wider:
            with pytest.raises(ValueError, match=rf"stage 0 \({objective.name}\): .* must be"):
                run(stages=[Stage(objective, [*layers[:i], wrong, *layers[i + 1 :]])])
    with pytest.raises(ValueError, match=r"number of layers|layer's input"):
        run(stages=[Stage(objective, [*layers, layer(7, 7)])])
    with pytest.raises(ValueError, match="needs layers"):
        run(stages=[Stage(objective, [])])


def sparse_stage(objective, layers=(UP,), **fields):
    return Stage(objective, layers, connections=["sparse"] * len(layers), **fields)


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([FORWARD, FORWARD], r"stage 1 \(forward\): .* input must be 3, not 2"),
        ([Stage(s.Forward(), [layer(3, 4)]), FORWARD], "input must be 3, not 4"),
        ([Stage(s.UpDown(1), [UP])], "odd and at least 3"),
        ([Stage(s.DeepClamp(1, False), [UP, DOWN])], "odd and at least 3"),
        ([Stage(s.Gibbs(1, averaged=2), [UP])], "average 2 steps of 1"),
        ([Stage(s.Gibbs(-1), [UP])], "steps from 0"),
        ([Stage(s.Contrastive(0), [UP])], "at least one step"),
        ([Stage(s.Contrastive(1, persistent=True), [UP])], "keep chains"),
        ([Stage(s.Contrastive(1, centered=True), [UP])], "or centres"),
        ([Stage(s.Backprop(loss=3), [UP])], "no loss 3"),
        ([Stage(s.Backprop(scale_gain=1, scale_groups=(0, 1)), [UP])], "scale_groups must be 3"),
        ([Stage(s.Substitution(np.ones(2)), [UP])], "values must be 3, not 2"),
        ([FORWARD, Stage(RISING, ANNEALED)], "must be the first stage"),
        ([LEARNING], "without an optimiser"),
        ([FORWARD._replace(learns=True)], "no gradient"),
        ([FORWARD._replace(connections=["dense"] * 2)], "a connection for each"),
        ([FORWARD._replace(norm_limits=np.ones(2, "f4"))], "norm limits"),
        (
            [FORWARD._replace(regularizer=s.Regularizer(mask=np.ones((2, 2))))],
            "mask must be 3, not 2",
        ),
        (
            [FORWARD._replace(regularizer=s.Regularizer(mask=np.ones((3, 1))))],
            "mask must be 2, not 1",
        ),
        ([FORWARD, sparse_stage(s.Forward(), [DOWN])], "only a job's first layer"),
        ([sparse_stage(s.Backprop(), [UP, layer(2, 2)])], "only a job's first layer"),
        ([sparse_stage(s.Gibbs(1))], "only pass its input up"),
        ([sparse_stage(s.Contrastive(1))], "only pass its input up"),
        ([sparse_stage(s.Backprop(scale_gain=1))], "only pass its input up"),
        ([sparse_stage(s.Backprop(input_dropout=0.5))], "only pass its input up"),
        ([sparse_stage(s.Backprop(reconstruct=True), [layer(3, 3)])], "only pass its input up"),
        ([sparse_stage(s.Backprop(), regularizer=s.Regularizer())], "no regularizer"),
    ],
)
def test_stages(stages, message):
    with pytest.raises(ValueError, match=message):
        run(stages=stages)


@pytest.mark.parametrize("wrong", [encoding(), EncodingArrays(np.ones(3), np.ones(3))])
def test_the_sparse_connection_needs_zeros_to_stay_zero(wrong):
    with pytest.raises(ValueError, match="encoding that only scales"):
        run(Data(csr(), wrong), [sparse_stage(s.Forward())])


@pytest.mark.parametrize("component", [-1, 2, np.nan])
def test_annealing_starts_in_a_component_that_exists(component):
    run(Data(np.ones((4, 1))), [Stage(RISING, ANNEALED)])
    with pytest.raises(ValueError, match="one of 2 components"):
        run(Data(np.array([[0], [1], [component], [0]])), [Stage(RISING, ANNEALED)])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batch_size": 0}, "batch size"),
        ({"threads": 0}, "number of threads"),
        ({"n_rows": 5}, "no row 4 among 4"),
        ({"n_rows": -1}, "number of rows"),
        ({"rows": np.arange(3)}, "the rows as"),
        ({"rows": np.array([0, 4, 1, 2])}, "no row 4 among 4"),
        ({"rows": np.array([0, -1, 1, 2])}, "no row -1"),
        ({"output": np.empty((3, 2), "f4")}, "the output as"),
        ({"output": np.empty(8, "f4")}, "the output as"),
        ({"output": np.empty((4, 2), "f4", order="F")}, "the output as"),
        ({"output": np.empty((4, 3), "f4")}, "width 3 from 2"),
        ({"output": frozen(np.empty((4, 2), "f4"))}, "write to the output"),
        ({"scores": np.empty(4, "f4")}, "the scores as"),
        ({"scores": frozen(np.empty(4))}, "write to the scores"),
    ],
)
def test_requests(changes, message):
    with pytest.raises(ValueError, match=message):
        run(**changes)


@pytest.mark.parametrize(
    ("changes", "batches", "message"),
    [
        ({}, (0, 3), "no batches 0 to 3"),
        ({}, (1, 1), "no batches 1 to 1"),
        ({}, (-1, 1), "first batch"),
        ({"order": None}, (0, 2), "the order as"),
        ({"order": np.array([0, 1, 2, 4])}, (1, 2), "no row 4 among 4"),
        ({"order": np.zeros(5, np.int64)}, (0, 2), "5 rows do not make 2 batches of 1 to 2"),
        ({"order": np.zeros(1, np.int64)}, (0, 2), "1 rows do not make 2 batches"),
        ({"rates": np.ones(2)}, (0, 2), "the rates"),
        ({"norm_growths": None}, (0, 2), "norm growths"),
        ({"first_counts": np.zeros(0, np.int64)}, (0, 2), "first counts"),
        ({"losses": np.zeros(2)}, (0, 2), "the losses"),
        ({"losses": frozen(np.zeros((2, 2)))}, (0, 2), "write to the losses"),
    ],
)
def test_epochs(changes, batches, message):
    with pytest.raises(ValueError, match=message):
        trainer().run(epoch(**changes), *batches, True)


@pytest.mark.parametrize(
    ("stage", "options", "message"),
    [
        (LEARNING, {"parallel": Parallel("sync", 0)}, "number of workers"),
        (LEARNING, {"parallel": Parallel("token", 2, 0)}, "a period"),
        (LEARNING, {"optimizer": s.Kronecker(**LOW_RANK | {"period": 0})}, "rank and period"),
        (LEARNING, {"optimizer": s.BlockTonga(**TONGA | {"rank": 2**40})}, "rank and period"),
        (LEARNING, {"optimizer": s.BlockTonga(**TONGA | {"blocks": 3})}, "blocks of kind 3"),
        (
            sparse_stage(s.Backprop(), learns=True),
            {"optimizer": s.Kronecker(**LOW_RANK)},
            "no whole gradient",
        ),
        (
            sparse_stage(s.Backprop(), learns=True),
            {"optimizer": s.BlockTonga(**TONGA)},
            "no whole gradient",
        ),
        (Stage(s.FreeEnergy(), [UP]), {}, "measure 'free_energy'"),
    ],
)
def test_training(stage, options, message):
    with pytest.raises(ValueError, match=message):
        train(LABELLED, [stage], [0.1], **options)


@pytest.mark.parametrize("spoil", [lambda a: a.ravel()[1:], lambda a: a.astype(float), list])
def test_every_slot_of_memory(spoil):
    chains = s.Contrastive(1, (1.0, 0.5), persistent=True, centered=True)
    stages, memory = [Stage(chains, [layer(3, 2, mixture=mixture(3))], learns=True)], {}
    options = {"optimizer": s.Kronecker(**LOW_RANK)}
    train(ROWS, stages, [0.1], memory=memory, **options)
    assert len(memory) > 8
    for slot, array in memory.items():
        with pytest.raises(ValueError, match=f"call fit to restart.* {slot} as"):
            train(ROWS, stages, [0.1], memory=memory | {slot: spoil(array)}, **options)


def test_read_only_memory_is_copied():
    stored = frozen(dbncore.core.zeros(UP.buffer.size))
    memory = {"worker0.stage0.velocity0": stored}
    train(LABELLED, [LEARNING], [0.1], optimizer=s.Sgd(0.5), memory=memory)
    assert memory["worker0.stage0.velocity0"].any()
    assert not stored.any()


def test_each_worker_has_a_count():
    lying = SimpleNamespace(mode="token", workers=2, period=1, scale=1, catch_up=0, replicas=1)
    with pytest.raises(ValueError, match=r"first counts .* shape \(2,\)"):
        trainer(lying).run(epoch(), 0, 2, True)


def test_a_job_is_set_up_once_and_for_one_use():
    core = dbncore.core
    with pytest.raises(ValueError, match="twice"):
        core.Job(ROWS, [FORWARD], 1).__init__(ROWS, [FORWARD], 1)
    for job in (core.Job.__new__(core.Job), trainer()):
        with pytest.raises(ValueError, match="set up and does not train"):
            job.evaluate(1, None, 1, 0, None, None)
    with pytest.raises(ValueError, match="not set up"):
        core.Trainer.__new__(core.Trainer).run(epoch(first_counts=np.zeros(0, int)), 0, 2, True)
    with pytest.raises(ValueError, match="not set up"):
        core.Trainer.__new__(core.Trainer).settle()


def test_a_job_keeps_a_buffer_that_its_layer_has_dropped():
    own = copy.copy(UP)
    own.buffer = UP.buffer.copy()
    watched, job = weakref.ref(own.buffer), dbncore.core.Job(ROWS, [Stage(s.Forward(), [own])], 4)
    own.buffer = None
    gc.collect()
    assert watched() is not None
    del job
    assert watched() is None


def test_threads_may_share_a_job(rng):
    data, stages = Data(rng.random((2000, 3))), [Stage(s.Gibbs(20), [UP])]
    job, found = dbncore.core.Job(data, stages, 8), np.empty((4, 2000, 3), "f4")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda output: job.evaluate(2000, None, 1, 0, output, None), found))
    assert (found == outputs(data, stages)).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"order": np.array([0, 1, 2, 4])}, "no row 4"),
        ({"order": np.arange(4.0)}, "the rows"),
        ({"table": csr(indices=[0, 1, 2, 3])}, "column 3, of 3"),
    ],
)
def test_summaries(changes, message):
    given = {"table": ROWS.table, "order": None}
    with pytest.raises(ValueError, match=message):
        dbncore.core.summarise(**given | changes)


def padded(rows, cols):
    return dbncore.core.zeros(rows * 16).reshape(rows, 16)[:, :cols]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"left": np.ones((2, 3), "f4")}, "left side as padded"),
        ({"right": np.ones((3, 16))[:, :4]}, "right side as padded"),
        ({"out": np.ones((2, 16), "f4")[:, 12:]}, "product as padded"),
        ({"out": padded(2, 4)[::-1]}, "product as padded"),
        ({"out": padded(1, 4)}, "cannot write the product"),
        ({"out": frozen(padded(2, 4))}, "cannot write the product"),
        ({"transpose_left": True}, "3 x 2 and 3 x 4"),
        ({"bias": np.ones((1, 4), "f4")}, "bias as padded"),
        ({"bias": padded(1, 3)}, "bias in shape"),
    ],
)
def test_products(changes, message):
    given = {"left": padded(2, 3), "right": padded(3, 4), "out": padded(2, 4)}
    with pytest.raises(ValueError, match=message):
        dbncore.core.multiply(**given | changes)


def test_units_and_neighbours():
    with pytest.raises(ValueError, match="the parameters"):
        dbncore.core.apply_unit("gaussian", np.ones(40, "f4"), np.ones(1, "f4"), 0)
    with pytest.raises(ValueError, match=r"the means .* shape \(2, 3\)"):
        dbncore.core.inputs_for_means(UP.visible, np.ones((2, 2)), 1)
    with pytest.raises(ValueError, match="read-only"):
        dbncore.core.temper_parameters(layer(3, 2, buffer=frozen(UP.buffer.copy())), 2)
    with pytest.raises(ValueError, match="first row"):
        dbncore.core.count_neighbours(np.ones((4, 3), np.uint8), 1, 5, 9, 1)
