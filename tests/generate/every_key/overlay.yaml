overlay: 1.0.0
info: { title: Summaries, version: "1" }
actions:
  - target: $.paths['/pets'].get
    update: { summary: Find pets by status }
