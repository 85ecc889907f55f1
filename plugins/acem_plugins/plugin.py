"""The entry point through which the built-ins register, like any other plugin."""

from acem_core.api import Clusterer, Dataset, Encoder, Filter, Head, Segmenter, Space, hookimpl
from acem_plugins.clusterers.hdbscan import Hdbscan
from acem_plugins.clusterers.kmeans import KMeans
from acem_plugins.datasets.cub import Cub
from acem_plugins.datasets.digits_add import DigitsAdd
from acem_plugins.datasets.folder import Folder
from acem_plugins.datasets.mnist_add import MnistAdd
from acem_plugins.datasets.table import Table
from acem_plugins.encoders.cnn import CnnEncoder
from acem_plugins.encoders.pretrained import GoogLeNetEncoder, TimmEncoder, TorchvisionEncoder
from acem_plugins.filters.background import Background
from acem_plugins.filters.outliers import Outliers
from acem_plugins.heads.blackbox import BlackBoxHead, OwnClassifier
from acem_plugins.heads.cbm import Cbm, Hybrid
from acem_plugins.heads.cem import Cem
from acem_plugins.heads.grounded import Grounded
from acem_plugins.segmenters.components import Components
from acem_plugins.segmenters.felzenszwalb import Felzenszwalb
from acem_plugins.segmenters.grid import Grid
from acem_plugins.segmenters.slic import Slic
from acem_plugins.spaces.blackbox import BlackBoxSpace
from acem_plugins.spaces.pretrained import GoogLeNetSpace, TimmSpace, TorchvisionSpace

ACEM_API = 1


@hookimpl
def acem_datasets() -> list[type[Dataset]]:
    return [DigitsAdd, MnistAdd, Cub, Folder, Table]


@hookimpl
def acem_segmenters() -> list[type[Segmenter]]:
    return [Slic, Components, Grid, Felzenszwalb]


@hookimpl
def acem_spaces() -> list[type[Space]]:
    return [GoogLeNetSpace, TimmSpace, TorchvisionSpace, BlackBoxSpace]


@hookimpl
def acem_clusterers() -> list[type[Clusterer]]:
    return [KMeans, Hdbscan]


@hookimpl
def acem_filters() -> list[type[Filter]]:
    return [Outliers, Background]


@hookimpl
def acem_encoders() -> list[type[Encoder]]:
    return [CnnEncoder, GoogLeNetEncoder, TimmEncoder, TorchvisionEncoder]


@hookimpl
def acem_heads() -> list[type[Head]]:
    return [Grounded, Cem, Cbm, Hybrid, BlackBoxHead, OwnClassifier]


@hookimpl
def acem_install_hints() -> dict[str, str]:
    hint = (
        "It comes with acem-tcav: in ACEM's source folder, run `pip install ./plugins/acem-tcav`."
    )
    return {"tcav": hint, "cub-tcav": hint}
