about: Each nested Swagger array uses its own collectionFormat.
openapi:
  swagger: "2.0"
  paths:
    /grid:
      get:
        operationId: grid
        parameters:
          - {name: q, in: query, type: array, collectionFormat: pipes, items: {type: array, items: {type: string}}}
          - {name: r, in: query, type: array, collectionFormat: multi, items: {type: array, collectionFormat: ssv, items: {type: integer}}}
calls:
  - {tool: grid, with: {q: [[a, b], [c]], r: [[1, 2], [3]]}, sends: {path: /grid, query: [[q, "a,b|c"], [r, 1 2], [r, "3"]]}}
  - {tool: grid, with: {q: [["a,b"]]}, rejected: must not contain their delimiter}
