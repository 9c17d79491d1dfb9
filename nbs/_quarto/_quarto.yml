project:
  type: website
  output-dir: _docs
  render: ["**/*.qmd"]
  resources: ["notebooks/**"]

metadata-files: [sidebar.yml]

website:
  title: dtlearn
  search: true
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1

format:
  html:
    css: [style.css, widget.css]
    toc: true
    code-overflow: wrap
    html-math-method: mathml # the browser draws it, so formulas need no network
    html-table-processing: none
    from: markdown+lists_without_preceding_blankline-citations-smart
    include-in-header:
      text: <script src="/widget.js"></script><script src="/search.js"></script>
    grid:
      body-width: 950px
