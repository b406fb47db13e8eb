# `nox -s docs` builds the manual into build/site.
site_name: sns-fast
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn # so a new page must be listed under nav
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would load a script from another host
  navigation_depth: 3
extra_css: [site/style.css]
hooks: [docs/site/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., models]
          options:
            allow_inspection: false # the source is read and never imported, so torch is not needed
            docstring_options:
              returns_multiple_items: false
            docstring_section_style: list
            filters: ["!^_", "^__(call|getitem|len)__$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Glossary: glossary.md
  - Tutorials:
      - Your own recordings: tutorials/recordings.md
      - Your own network: tutorials/network.md
      - Daily kWh from a meter: tutorials/energy.md
  - Making data:
      - recordings.md
      - generating.md
      - audit.md
      - homes.md
      - power.md
  - Using models:
      - models.md
      - following.md
      - power-models.md
      - training.md
      - energy.md
      - comparing.md
      - exporting.md
  - Files and machines:
      - store.md
      - outputs.md
      - clusters.md
  - Reference:
      - The sns-fast command: commands/sns-fast.md
      - The models command: commands/models.md
      - api.md
      - reference/sns_fast.md
      - reference/sns_models.md
      - reference/sns_fast.toolkit.md
  - Evidence:
      - results.md
      - benchmarks.md
      - papers.md
      - citing.md
  - The project:
      - architecture.md
      - contributing.md
