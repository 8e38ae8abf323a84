"""The classes and functions that a saved file may name. Nothing else is imported for a file.

A row is a family, a module and words. In a file the name is `family.word`, and it never changes.
When a class moves, move its word to a row of the same family with the new module. When it is
renamed, write `Old=New`. A field that is added to a class needs a default, which old files get.
"""

import importlib
import sys
from typing import Any

_SCALARS = "float16 float32 float64 complex64 complex128 int8 int16 int32 int64 uint8 uint32"

_ROWS = [
    ("core", "jaxdr.core.driver", "Trajectory"),
    ("core", "jaxdr.core.pytrees", "Bound"),
    ("core", "jaxdr.core.status", "Status"),
    ("train", "jaxdr.train.loop", "Checkpoint Fit"),
    ("train", "jaxdr.train.perceptrons", "Perceptron"),
    ("vsa", "jaxdr.vsa.blocks", "SparseBlocks"),
    ("vsa", "jaxdr.vsa.chance", "Chance"),
    ("vsa", "jaxdr.vsa.elementwise", "BSC HLB MAP MAPC MAPI"),
    ("vsa", "jaxdr.vsa.fhrr", "FHRR"),
    ("vsa", "jaxdr.vsa.hrr", "Gaussian HRR"),
    ("vsa", "jaxdr.vsa.matrices", "GHRR MBAT VTB"),
    ("vsa", "jaxdr.vsa.modular", "CGR MCR"),
    ("vsa", "jaxdr.vsa.nearest", "Codebook Match"),
    ("vsa", "jaxdr.vsa.tensor", "TensorProduct"),
    ("vsa", "jaxdr.vsa.vocabulary", "Vocabulary"),
    ("classify", "jaxdr.vsa.streams", "Classifier Learning"),
    ("learners", "jaxdr.vsa.learners", "Adaptive Centroid Gradient Pruned Quantized Retraining"),
    ("learners", "jaxdr.vsa.learners", "Ridge Whole"),
    ("encoders", "jaxdr.vsa.encoders.integers", "Residues"),
    ("encoders", "jaxdr.vsa.encoders.powers", "FourierFeatures FractionalPower"),
    ("encoders", "jaxdr.vsa.encoders.powers", "CAUCHY GAUSSIAN LAPLACE SINC"),
    ("encoders", "jaxdr.vsa.encoders.scales", "Levels"),
    ("encoders", "jaxdr.vsa.encoders.tables", "Projection RecordEncoder"),
    ("encoders", "jaxdr.vsa.encoders.several", "Points"),
    ("estimators", "jaxdr.estimators.graphs", "GraphEncoder"),
    ("estimators", "jaxdr.estimators.models", "HDClassifier HDRegressor"),
    ("estimators", "jaxdr.estimators.series", "SeriesEncoder"),
    ("estimators", "jaxdr.estimators.tables", "Precomputed TableEncoder"),
    ("estimators", "jaxdr.estimators.texts", "TextEncoder"),
    ("coding", "jaxdr.coding.box", "Box"),
    ("coding", "jaxdr.coding.coarse", "Zones gaussian hard"),
    ("coding", "jaxdr.coding.grids", "Grid"),
    ("memory", "jaxdr.memory.associators", "Bidirectional Convolution IteratedLinear Linear"),
    ("memory", "jaxdr.memory.associators", "DeltaRule Summed correlation pseudo_inverse"),
    ("memory", "jaxdr.memory.continuous", "Graded Interactive Pulsed Saturating"),
    ("memory", "jaxdr.memory.dense", "Polynomial Softmax"),
    ("memory", "jaxdr.memory.interface", "Recall"),
    ("memory", "jaxdr.memory.retrieval", "Entmax softmax=_softmax sparsemax"),
    ("memory", "jaxdr.memory.sparse", "Distributed Willshaw"),
    ("boltzmann", "jaxdr.memory.boltzmann", "Annealed Machine Probed exact"),
    ("restricted", "jaxdr.memory.restricted.machines", "Machine"),
    ("hopfield", "jaxdr.memory.hopfield.network", "Hopfield"),
    ("hopfield", "jaxdr.memory.hopfield.rules", "ErrorCorrecting ProbabilityFlow Unlearning"),
    ("hopfield", "jaxdr.memory.hopfield.rules", "covariance hebb projection storkey"),
    ("hopfield", "jaxdr.memory.hopfield.updates", "FixedOrder FreshOrder RandomOrder Synchronous"),
    ("hopfield", "jaxdr.memory.hopfield.weights", "Factored Matrix Weights"),
    ("resonator", "jaxdr.resonator.answer", "Answer"),
    ("resonator", "jaxdr.resonator.inhibition", "SelfInhibition"),
    ("resonator", "jaxdr.resonator.method", "Custom"),
    ("resonator", "jaxdr.resonator.optimizers", "AlternatingLeastSquares MapSeeking"),
    ("resonator", "jaxdr.resonator.optimizers", "MultiplicativeWeights ProjectedGradient"),
    ("resonator", "jaxdr.resonator.optimizers", "SoftThresholding"),
    ("resonator", "jaxdr.resonator.problems", "Problems"),
    ("resonator", "jaxdr.resonator.published", "Attention BlockCodes Classic Residue Stochastic"),
    ("resonator", "jaxdr.resonator.published", "least_squares outer_product"),
    ("resonator", "jaxdr.resonator.verdict", "Factorization"),
    ("scenes", "jaxdr.resonator.scenes.coding", "Codebooks"),
    ("scenes", "jaxdr.resonator.scenes.network", "ClassicResonator Resonator"),
    ("scenes", "jaxdr.resonator.scenes.objects", "Objects"),
    ("scenes", "jaxdr.resonator.scenes.search", "TemplateMatching"),
    ("scenes", "jaxdr.resonator.scenes.world", "Model"),
    ("geometry", "jaxdr.geometry.beliefs", "BeliefNetwork"),
    ("geometry", "jaxdr.geometry.circuits", "Circuit"),
    ("geometry", "jaxdr.geometry.latents", "Autoencoder"),
    ("geometry", "jaxdr.geometry.readout", "ThresholdNetwork"),
    ("geometry", "jaxdr.geometry.rectifiers", "Rectifier"),
    ("geometry", "jaxdr.geometry.regions", "Regions"),
    ("geometry", "jaxdr.geometry.sum_products", "Products SumProduct Sums"),
    ("concepts", "jaxdr.networks.concepts", "Growth"),
    ("inference", "jaxdr.networks.inference.items", "Items Rules"),
    ("inference", "jaxdr.networks.inference.landscapes", "Landscape Search"),
    ("inference", "jaxdr.networks.inference.recalling", "Recollection Tally"),
    ("relations", "jaxdr.networks.relations.asking", "Completions Estimates Explanation"),
    ("relations", "jaxdr.networks.relations.learning", "Gradual exact"),
    ("relations", "jaxdr.networks.relations.wiring", "Modules Relations Spreading Wiring"),
    ("relations", "jaxdr.networks.relations.wiring", "pairwise three_way"),
    ("roles", "jaxdr.networks.roles", "Roles Structures"),
    ("words", "jaxdr.networks.words.lexicons", "Lexicon"),
    ("words", "jaxdr.networks.words.network", "Reader"),
    ("words", "jaxdr.networks.words.rules", "Backpropagation Boltzmann"),
    ("raam", "jaxdr.networks.raam.forest", "Levels Trees"),
    ("raam", "jaxdr.networks.raam.holistic", "Detector ParallelDecoder Probe Transformation"),
    ("raam", "jaxdr.networks.raam.network", "LOGISTIC TANH"),
    ("raam", "jaxdr.networks.raam.sequence", "SequenceRAAM"),
    ("raam", "jaxdr.networks.raam.stacks", "Sequences"),
    ("raam", "jaxdr.networks.raam.tree", "TreeRAAM"),
    ("layers", "jaxdr.layers.hopfield", "HopfieldAssociation HopfieldLookup HopfieldPooling"),
    ("layers", "jaxdr.layers.hopfield", "identity=_same standardized=_standardized"),
    ("layers", "jaxdr.layers.products", "Product ProductSum"),
    ("layers", "jaxdr.layers.vectors", "Embedding PowerEncoding RoleBinding"),
    ("nnx", "flax.nnx", "Dict Dropout Linear List RngStream Rngs Sequential State"),
    ("nnx", "flax.nnx", "BatchStat Param RngCount RngKey Variable"),
    ("nnx", "flax.nnx.nn.dtypes", "promote_dtype"),
    ("optax", "optax", "EmptyState MaskedNode MaskedState ScaleByAdamState ScaleByLionState"),
    ("optax", "optax", "ScaleByRmsState ScaleByRssState ScaleByScheduleState TraceState"),
    ("sklearn", "sklearn.frozen", "FrozenEstimator"),
    ("sklearn", "sklearn.pipeline", "Pipeline"),
    ("jax", "jax.lax", "dot_general"),
    ("jax", "jax.nn", "gelu relu sigmoid silu softmax"),
    ("jax", "jax.numpy", f"tanh bfloat16 {_SCALARS}"),
    ("jax", "jax.tree_util", "Partial"),
    ("numpy", "numpy", _SCALARS),
    ("python", "functools", "partial"),
]

TABLE = {
    f"{family}.{word.partition('=')[0]}": (module, word.rpartition("=")[2])
    for family, module, words in _ROWS
    for word in words.split()
}


def named(name: str) -> Any:
    """What a file's name stands for, or None. Only its own module is imported."""
    entry = TABLE.get(name)
    return entry and getattr(importlib.import_module(entry[0]), entry[1])


def imported() -> dict[str, Any]:
    """The entries whose modules are loaded, which are all that an object can be made of."""
    return {
        name: getattr(sys.modules[module], attribute)
        for name, (module, attribute) in TABLE.items()
        if hasattr(sys.modules.get(module), attribute)
    }
