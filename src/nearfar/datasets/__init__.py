"""Labelled images: label readers, the public benchmarks and their splits."""

from nearfar.datasets.load import dataset_name, load_dataset, load_negatives
from nearfar.datasets.sample import Sample
from nearfar.datasets.shanghaitech import find_parts

__all__ = ["Sample", "dataset_name", "find_parts", "load_dataset", "load_negatives"]
