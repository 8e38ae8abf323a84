site_name: jaxdr
site_description: Distributed representations in JAX
strict: true
# Pages are plain files, so the site reads without a server.
use_directory_urls: false
exclude_docs: "*.py\n__pycache__/"
watch: [README.md, jaxdr]
hooks: [docs/hooks.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# docs/hooks.py adds the README as index.md, and the API reference.
nav:
  - Home: index.md
  - Models:
      - Algebras: vsa.md
      - Learning from data: learning.md
      - From torchhd: torchhd.md
      - Factorization: factorization.md
      - Resonators: resonators.md
      - Scenes and trees: scenes.md
      - Exact factorization: exact.md
      - Memories: memories.md
      - Layers and gradients: layers.md
      - RAAM: raam.md
      - Coarse coding: coarse-coding.md
      - Word meanings: word-meaning.md
      - Memory, relations and roles: hinton.md
      - Regions: regions.md
      - Distributed and local codes: distributed-codes.md
      - Depth: depth.md
  - Tools:
      - Experiments: experiments.md
      - Long runs and clusters: clusters.md
      - Files: files.md
      - Training: training.md
      - Plotting: plotting.md
  - Results:
      - Gallery: gallery.md
      - Reproductions: reproductions.md
      - Performance: performance.md
  - Project:
      - Architecture: architecture.md
      - Changes: changelog.md
      - Licence: licence.md

theme:
  name: material
  # Material's own fonts would come from another host.
  font: false
  features: [content.code.copy, navigation.footer, navigation.indexes, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: indigo }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo }
extra_css: [style.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - autorefs: { resolve_closest: true }
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            extensions: [docs/hooks.py:Reading]
            filters: ["!^_"]
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
