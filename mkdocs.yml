site_name: dbncore
site_dir: build/site
theme: readthedocs
strict: true
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - tutorial.md
  - examples.md
  - How to:
      - guide.md
      - tables.md
      - table-models.md
      - likelihood.md
      - research.md
      - family.md
      - parallel.md
      - command-line.md
      - other-libraries.md
  - methods.md
  - results.md
  - speed.md
  - Reference:
      - api.md
      - file-format.md
      - architecture.md
      - development.md
