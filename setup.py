"""Packaging. `datasets/` and `launch/` are source roots: their own names are never installed."""

from pathlib import Path

from setuptools import find_packages, setup

SOURCE_ROOTS = {
    ".": ["streetgraph*", "ggt_jax*", "civic_jax*"],
    "datasets": ["*"],
    "launch": ["*"],
}
PACKAGE_DIRS = {
    package: str(Path(root, *package.split(".")))
    for root, patterns in SOURCE_ROOTS.items()
    for package in find_packages(root, include=patterns)
}

setup(
    name="streetgraph",
    version="0.1.0",
    description="Image-to-graph models for streets, in JAX",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=list(PACKAGE_DIRS),
    package_dir={name: folder for name, folder in PACKAGE_DIRS.items() if "." not in name},
    package_data={"": ["weights/*", "recipes/*", "templates/*", "static/*"]},
    install_requires=[
        "absl-py>=2.1",
        "affine>=3",
        "array-record>=0.7",
        "etils[epath]>=1.12",
        "flax>=0.12",
        "geopandas>=1.1",
        "huggingface-hub>=0.30",
        "importlib-resources",  # TFDS needs it and does not declare it.
        "jax>=0.10",
        "jaxtyping>=0.3",
        "jinja2>=3.1",
        "networkx>=3.3",
        "numpy>=2.0",
        "openpyxl>=3.1",
        "optax>=0.2.6",
        "orbax-checkpoint>=0.12",
        "ott-jax>=0.6",
        "pandas>=2.2",
        "pillow>=11",
        "pillow-heif>=1.0",
        "pyarrow>=17",
        "pyogrio>=0.10",
        "pyproj>=3.6",
        "pyyaml>=6",
        "rasterio>=1.4",
        "safetensors>=0.5",
        "scikit-image>=0.25",
        "scipy>=1.14",
        "shapely>=2.1",
        "tensorboardX>=2.6",
        "tensorflow-datasets>=4.9.9",
        "tokenizers>=0.21,<1",  # 1.0 has another interface.
        "tqdm>=4.66",
    ],
    extras_require={
        "cuda": ["jax[cuda13]"],
        "tpu": ["jax[tpu]"],
        "beam": ["apache-beam>=2.70"],
        "gcs": ["gcsfs"],
        "tfds": ["mlcroissant", "tensorflow-cpu"],
        "triples": ["spacy>=3.8"],
        "figures": ["matplotlib>=3.9", "scikit-learn>=1.6"],
        "serve": [
            "fastapi>=0.170",
            "fastapi-offline>=1.7",
            "filelock>=3.16",
            "httpx2>=2.18",
            "itsdangerous>=2.2",
            "limits>=5",
            "python-multipart>=0.0.30",
            "uvicorn>=0.40",
        ],
        "peers": ["torch>=2.6", "transformers"],
        "dev": ["import-linter", "mypy", "osmnx", "playwright", "pycocotools", "pytest", "ruff"],
    },
    entry_points={"console_scripts": ["ggt=ggt_cli.main:main", "civic=civic_cli.main:main"]},
)
