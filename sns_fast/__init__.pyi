from .config import Config as Config
from .errors import ClusterError as ClusterError
from .errors import ConfigError as ConfigError
from .errors import SnsError as SnsError
from .errors import SourceError as SourceError
from .errors import StoreError as StoreError
from .mixtures.dataset import Dataset as Dataset
from .mixtures.dataset import Examples as Examples
from .mixtures.dataset import Split as Split
from .mixtures.dataset import open_dataset as open_dataset
from .mixtures.dataset import open_library as open_library
from .mixtures.generation import generate as generate
from .mixtures.generation import normalize as normalize
from .mixtures.generation import plan as plan
from .mixtures.recipes import Recipes as Recipes
from .mixtures.rendering import Renderer as Renderer
from .mixtures.rendering_cuda import CudaRenderer as CudaRenderer
from .mixtures.verification import Verification as Verification
from .mixtures.verification import verify as verify
from .plots import plot as plot
from .recordings.download import download as download
from .recordings.source import Recording as Recording
from .signatures.library import Library as Library
from .summary import Summary as Summary
from .summary import info as info

__version__: str
