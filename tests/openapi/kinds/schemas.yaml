about: An invalid schema is interpreted permissively, and a valid one is fully enforced.
openapi:
  openapi: 3.0.3
  paths:
    /checked:
      post:
        operationId: checked
        requestBody:
          content:
            application/json:
              schema:
                required: [misspelt]
                properties:
                  overlap: {oneOf: [{type: integer}, {type: number}]}
                  numbered: {type: string, enum: [1, 2]}
                  quoted: {type: integer, enum: ["1"], minimum: "1"}
                  misplaced: {type: array, enum: [a, b], items: {type: string}}
                  unlisted: {type: string, enum: [a, b], default: c}
                  nulled: {type: string, enum: [a], nullable: true}
                  wrapped: {nullable: true, allOf: [{$ref: "#/components/schemas/Closed"}]}
                  extended: {allOf: [{$ref: "#/components/schemas/Closed"}, {properties: {b: {type: integer}}}]}
                  beside: {properties: {b: {}}, oneOf: [{$ref: "#/components/schemas/Closed"}, {required: [c]}]}
                  closed: {$ref: "#/components/schemas/Closed"}
                  sibling: {$ref: "#/components/schemas/Closed", maxProperties: 1, required: [a]}
                  broken: {type: string, pattern: "(", maxLength: -1, minLength: many, multipleOf: 0, items: 3}
                  literal: {type: string, pattern: "/^[a-z]+$/i"}
                  foreign: {type: string, pattern: '\A[[:alpha:]]+\z'}
                  matched: {type: string, pattern: "^(?!x)[a-z]+$"}
                  reversed: {type: int, minimum: 9, maximum: 1}
                  tightest: {allOf: [{type: number, maximum: 9}, {type: integer, maximum: 5}]}
                  strange: {type: whatever}
                  short: integer
                  named: {oneOf: [{const: 1, title: One}, {const: 2, title: Two}]}
                  circle: {$ref: "#/components/schemas/Round"}
                  shape: {$ref: "#/components/schemas/Shape"}
                  tree: {$ref: "#/components/schemas/Tree"}
                  nameless: {$ref: "#/components/schemas/Fields/again"}
                  pair: {type: array, prefixItems: [{type: integer}, {type: string}]}
                  deep: {properties: {lost: {$ref: "#/nowhere"}, id: {readOnly: true}}, required: [id]}
  components:
    schemas:
      Closed: {type: object, additionalProperties: false, properties: {a: {type: integer}}}
      Round: {anyOf: [{$ref: "#/components/schemas/About"}, {type: string}]}
      About: {anyOf: [{$ref: "#/components/schemas/Round"}, {type: integer}]}
      Shape: {required: [kind], properties: {kind: {}}, oneOf: [{$ref: "#/components/schemas/Disc"}, {$ref: "#/components/schemas/Bar"}]}
      Disc: {allOf: [{$ref: "#/components/schemas/Shape"}, {required: [r], properties: {r: {type: integer}}}]}
      Bar: {allOf: [{$ref: "#/components/schemas/Shape"}, {required: [w], properties: {w: {type: integer}}}]}
      Fields: {again: {properties: {$ref: "#/components/schemas/Fields"}}}
      Tree: {properties: {size: {type: integer}, kids: {type: array, items: {$ref: "#/components/schemas/Tree"}}}}
calls:
  - tool: checked
    with: &all
      overlap: 1
      numbered: "1"
      quoted: 1
      misplaced: [a]
      unlisted: c
      nulled: null
      wrapped: null
      extended: {a: 1, b: 2}
      beside: {a: 1, b: 2}
      sibling: {}
      broken: x
      literal: abc
      foreign: abc
      matched: abc
      reversed: 5
      tightest: 5
      strange: [1]
      short: 1
      named: 2
      circle: 1
      shape: {kind: Bar, w: 1}
      tree: {kids: [{kids: [{size: 1}]}]}
      nameless: {again: {again: {}}}
      pair: [1, a]
      deep: {lost: 1}
    sends: {json: *all}
  - {tool: checked, with: {closed: {b: 1}}, rejected: "`closed.b`"}
  - {tool: checked, with: {matched: xyz}, rejected: "`matched`"}
  - {tool: checked, with: {tightest: 6}, rejected: "`tightest`"}
  - {tool: checked, with: {named: 3}, rejected: "`named`"}
  - {tool: checked, with: {shape: {kind: Bar}}, rejected: "`shape."}
  - {tool: checked, with: {tree: {kids: [{kids: [{size: big}]}]}}, rejected: "`tree.kids.0.kids.0.size`"}
  - {tool: checked, with: {pair: [a, a]}, rejected: "`pair.0`"}
