site_name: bayeszoo
site_description: Bayesian optimisation in which every surrogate is a plain NumPyro model
site_dir: output/site
strict: true
hooks: [docs/site/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /repository/
watch: [bo, inference, models]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # no web fonts: the site needs no network
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [site/style.css]
extra:
  generator: false
  polyfills: [site/iframe-worker.js] # by this name, the offline plugin fetches none of its own

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [build/reference] # filled by the hook
          options:
            allow_inspection: false
            docstring_style: google
            docstring_section_style: list
            heading_level: 2
            line_length: 80
            members: false # each page lists the public ones
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - For ML engineers:
      - tutorial.md
      - coming-from.md
      - campaigns.md
      - storage.md
      - optuna-and-workers.md
      - spending-less.md
      - history.md
      - pretrained.md
  - For lab scientists:
      - lab.md
      - problems.md
      - constraints.md
      - files.md
      - command-line.md
  - For modellers:
      - writing-a-model.md
      - gallery.md
      - parts.md
      - cookbook.md
      - chains.md
      - plots.md
      - contract.md
      - own-loop.md
  - Reference:
      - interface.md
      - Python:
          - reference/spaces.md
          - reference/study.md
          - reference/learning.md
          - reference/plots.md
          - reference/acquisition.md
          - reference/problems.md
          - reference/optuna.md
          - reference/inference.md
          - reference/models.md
      - glossary.md
      - methods.md
      - limits.md
      - formats.md
  - Project:
      - benchmarks.md
      - architecture.md
      - contributing.md
